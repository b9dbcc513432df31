import { randomUUID } from "@ag-ui/client";
import { Problem, type Schedule } from "@sureloop/client";
import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import { schedules } from "../api";
import { useSession } from "../session";
import { Notice, Segments } from "../shell/controls";
import { inBrowser, inTab } from "../storage";
import { explain, named, useWords } from "../words";
import { refreshSchedules } from "./schedules";

/** The server's limit. */
const LONGEST = 10_000;
const KEPT = "new-schedule";
const FIELDS = ["message", "agent", "at", "cron", "timezone"] as const;

type Name = (typeof FIELDS)[number];
/** `key` changes with each edit. So a form whose answer was lost can be sent again, and makes one schedule. */
type Draft = Record<Name, string> & { kind: "at" | "cron"; key: string };

export const hasDraft = () => Boolean(inTab.get(KEPT));

function blank(): Draft {
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const agent = inBrowser.get<string>("agent") ?? "assistant";
  return { message: "", agent, at: "", cron: "", timezone, kind: "at", key: randomUUID() };
}

export function ScheduleForm({ onClose }: { onClose: (made?: Schedule) => void }) {
  const t = useWords();
  const id = useId();
  const form = useRef<HTMLFormElement>(null);
  const agents = useSession((session) => session.agents);
  const [kept, setKept] = useState(() => inTab.get<Draft>(KEPT) ?? blank());
  const [{ busy, error, faulty }, setState] = useState<{ busy?: boolean; error?: string; faulty?: Name }>({});
  const draft = { ...kept, agent: (agents.find(({ name }) => name === kept.agent) ?? agents[0])?.name ?? "" };

  const focus = (name: Name) => form.current?.querySelector<HTMLElement>(`[name=${name}]`)?.focus();
  // biome-ignore lint/correctness/useExhaustiveDependencies: only as it opens
  useEffect(() => focus("message"), []);
  const change = (changes: Partial<Draft>) => {
    const next = { ...draft, ...changes, key: randomUUID() };
    inTab.set(KEPT, next);
    setKept(next);
    setState({ busy });
  };
  const close = (made?: Schedule) => {
    inTab.set(KEPT, undefined);
    onClose(made);
  };
  const submit = async () => {
    if (busy) return;
    setState({ busy: true });
    const { agent, message, kind, timezone, key } = draft;
    try {
      const made = await schedules.create(
        { agent, message, [kind]: draft[kind], timezone: timezone.trim() },
        key,
      );
      await refreshSchedules();
      close(made);
    } catch (problem) {
      const blamed = problem instanceof Problem ? problem.field : undefined;
      const field = (["message", "agent", kind, "timezone"] as const).find((name) => name === blamed);
      // The server goes on to list the week's dates, for a model that cannot count days.
      setState({ error: explain(problem).replace(/ Tomorrow is .*/s, ""), faulty: field });
      if (field) focus(field);
    }
  };

  const control = (name: Name) => ({
    id: id + name,
    name,
    value: draft[name],
    required: true,
    "aria-invalid": faulty === name,
    "aria-describedby": `${id}${name}-note`,
    onChange: ({ target }: { target: { value: string } }) => change({ [name]: target.value }),
  });
  const field = (name: Name, input: ReactNode, hint?: string) => (
    <div className="field" key={name}>
      <label htmlFor={id + name}>{t.scheduleFields[name]}</label>
      {input}
      <small id={`${id}${name}-note`} className={faulty === name ? "problem" : undefined} aria-live="polite">
        {faulty === name ? error : hint}
      </small>
    </div>
  );
  const exact = { autoComplete: "off", autoCapitalize: "none", spellCheck: false };

  return (
    <form
      ref={form}
      className="card padded panel"
      aria-label={t.newSchedule}
      aria-busy={busy}
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      <h2 className="card-title">{t.newSchedule}</h2>
      {field(
        "message",
        <textarea {...control("message")} dir="auto" rows={2} maxLength={LONGEST} />,
        t.scheduleMessageHelp,
      )}
      {field(
        "agent",
        <select {...control("agent")}>
          {agents.map(({ name }) => (
            <option key={name} value={name}>
              {named(t.agentNames, name)}
            </option>
          ))}
        </select>,
      )}
      <div className="row">
        <Segments names={t.recurrences} chosen={draft.kind} onChoose={(kind) => change({ kind })} />
      </div>
      <div className="pair">
        {draft.kind === "at"
          ? field("at", <input {...control("at")} type="datetime-local" max="9999-12-31T23:59" />)
          : field("cron", <input {...control("cron")} {...exact} className="json" />, t.cronHelp)}
        {field("timezone", <input {...control("timezone")} {...exact} list={`${id}zones`} />)}
      </div>
      <datalist id={`${id}zones`}>
        {Intl.supportedValuesOf("timeZone").map((zone) => (
          <option key={zone} value={zone} />
        ))}
      </datalist>
      {error && !faulty && <Notice tone="bad">{error}</Notice>}
      <div className="row choices">
        <button type="submit" className="button primary">
          {t.createSchedule}
        </button>
        <button type="button" className="button" onClick={() => close()}>
          {t.cancel}
        </button>
      </div>
    </form>
  );
}
