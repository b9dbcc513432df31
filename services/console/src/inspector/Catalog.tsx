import { ChevronRight } from "lucide-react";
import { useState } from "react";
import type { ToolSummary } from "../api";
import { fieldsOf } from "../approvals/fields";
import { useFreshOffer, useSession } from "../session";
import { Notice } from "../shell/controls";
import { named, useWords } from "../words";

export function Catalog() {
  const t = useWords();
  const tools = useSession((session) => session.tools);
  const problems = useSession((session) => session.toolProblems);
  useFreshOffer(true);
  const [query, setQuery] = useState("");
  const found = tools.filter(({ toolset, name, description }) =>
    [toolset, name, named(t.toolNames, name), description]
      .join(" ")
      .toLowerCase()
      .includes(query.trim().toLowerCase()),
  );
  return (
    <div className="catalog">
      <input
        type="search"
        aria-label={t.findTool}
        placeholder={t.findTool}
        value={query}
        onChange={({ target }) => setQuery(target.value)}
      />
      {problems.map((problem) => (
        <Notice key={problem} tone="wait">
          {problem}
        </Notice>
      ))}
      {[...new Set(found.map(({ toolset }) => toolset))].map((toolset) => {
        const own = found.filter((tool) => tool.toolset === toolset);
        const online = own.some(({ available }) => available);
        return (
          <article key={toolset} className="toolset">
            <header>
              <h2>{toolset}</h2>
              <span className={online ? "tag completed" : "tag failed"}>{online ? t.online : t.offline}</span>
            </header>
            {own.map((tool) => (
              <Tool key={tool.name} tool={tool} switchedOff={online && !tool.available} />
            ))}
          </article>
        );
      })}
      {!found.length && <p className="blank">{t.noTools}</p>}
    </div>
  );
}

function Tool({ tool, switchedOff }: { tool: ToolSummary; switchedOff: boolean }) {
  const t = useWords();
  return (
    <details>
      <summary>
        <span className="grow">
          <code>{tool.name}</code>
          <small>
            {t.effects[tool.effect]} · {named(t.approvals, tool.approval)}
          </small>
        </span>
        {switchedOff && <span className="tag failed">{t.switchedOff}</span>}
        <ChevronRight className="chevron" />
      </summary>
      <p>{tool.description}</p>
      <ul>
        {fieldsOf({}, tool.parameters, t).map(({ key, required, schema }) => (
          <li key={key}>
            <code>{key}</code>{" "}
            <small>
              {[schema.type, !required && t.optional, schema.description].filter(Boolean).join(" · ")}
            </small>
          </li>
        ))}
      </ul>
    </details>
  );
}
