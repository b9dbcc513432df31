import type { ThreadSummary } from "@sureloop/client";
import { Archive, Ellipsis, Headset, Search, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useUnlisted } from "../chat/conversations";
import { pathOf, useRoute } from "../router";
import { changeView, useList } from "../thread-list";
import { useWords } from "../words";
import { ChatOptions, type Chosen } from "./ChatOptions";
import { IconButton } from "./controls";

const MAX_QUERY = 200;

const isToday = ({ updatedAt }: ThreadSummary) =>
  new Date(updatedAt).toDateString() === new Date().toDateString();

export function ThreadList({ onLeave }: { onLeave: () => void }) {
  const t = useWords();
  const { view, shown, found, more, error } = useList();
  const unlisted = Object.entries(useUnlisted());
  const [chosen, setChosen] = useState<Chosen>();
  const groupOf = (thread: ThreadSummary) =>
    thread.archived ? t.archived : isToday(thread) ? t.today : t.earlier;
  const nothing = shown?.query.trim() ? t.noMatches : shown?.archived ? t.noneArchived : t.noChats;

  return (
    <>
      <search className="finder">
        <Search />
        <input
          type="search"
          aria-label={t.searchChats}
          placeholder={t.searchChats}
          maxLength={MAX_QUERY}
          value={view.query}
          onChange={({ target }) => changeView({ query: target.value })}
        />
        <IconButton
          label={t.archivedChats}
          aria-pressed={view.archived}
          onClick={() => changeView({ archived: !view.archived, query: "" })}
        >
          <Archive />
        </IconButton>
      </search>
      <div className="threads">
        <Group name={t.unsentChats}>
          {unlisted.map(([id, title]) => (
            <Row key={id} id={id} title={title} onLeave={onLeave}>
              <IconButton label={t.discardChat(title || t.untitled)} onClick={() => setChosen({ id, title })}>
                <Trash2 />
              </IconButton>
            </Row>
          ))}
        </Group>
        {[t.today, t.earlier, t.archived].map((name) => (
          <Group key={name} name={name}>
            {found
              .filter((thread) => groupOf(thread) === name)
              .map((thread) => (
                <Row key={thread.id} {...thread} onLeave={onLeave}>
                  <IconButton
                    label={t.optionsFor(thread.title || t.untitled)}
                    onClick={() => setChosen(thread)}
                  >
                    <Ellipsis />
                  </IconButton>
                </Row>
              ))}
          </Group>
        ))}
        <p className="faint" aria-live="polite">
          {error ?? (shown && !found.length && !unlisted.length && nothing)}
        </p>
        {more && (
          <button
            type="button"
            className="button quiet"
            onClick={() => changeView({ pages: view.pages + 1 })}
          >
            {t.showMore}
          </button>
        )}
      </div>
      {chosen && <ChatOptions thread={chosen} onClose={() => setChosen(undefined)} onLeave={onLeave} />}
    </>
  );
}

function Group({ name, children }: { name: string; children: ReactNode[] }) {
  if (!children.length) return null;
  return (
    <div>
      <p className="eyebrow">{name}</p>
      <ul aria-label={name}>{children}</ul>
    </div>
  );
}

interface RowProps extends Pick<ThreadSummary, "id" | "title"> {
  status?: ThreadSummary["status"];
  onLeave: () => void;
  children: ReactNode;
}

function Row({ id, title, status, onLeave, children }: RowProps) {
  const t = useWords();
  const isOpen = useRoute((route) => route.id === id);
  return (
    <li>
      <a href={pathOf({ page: "chat", id })} aria-current={isOpen ? "page" : undefined} onClick={onLeave}>
        <span>{title || t.untitled}</span>
        {(status === "running" || status === "waiting") && (
          <i className={`dot ${status}`} role="img" aria-label={t.statuses[status]} />
        )}
        {status === "with_staff" && <Headset role="img" aria-label={t.statuses[status]} />}
      </a>
      {children}
    </li>
  );
}
