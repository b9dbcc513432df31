import type { Schedule } from "@sureloop/client";
import { CalendarClock, Pause, Play, Repeat, Trash2 } from "lucide-react";
import { useId, useState } from "react";
import { flushSync } from "react-dom";
import { hasStatus, schedules } from "../api";
import { usePart } from "../cards/Value";
import { moment, unmask } from "../format";
import { pathOf } from "../router";
import { ConfirmDeletion } from "../shell/Confirm";
import { Notice } from "../shell/controls";
import { explain, named, useWords } from "../words";
import { refreshSchedules } from "./schedules";

export function ScheduleItem({ item, onDeleted }: { item: Schedule; onDeleted: () => void }) {
  const t = useWords();
  const messageId = useId();
  const { id, message, cron, paused, nextAt, threadId } = item;
  const [count, more] = usePart(message.length, 400);
  const [deleting, setDeleting] = useState(false);
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  const attempt = async (action: () => Promise<unknown>) => {
    if (busy) return;
    setState({ busy: true });
    const failure = await action().then(() => undefined, explain);
    await refreshSchedules();
    setState({ error: failure });
  };
  const remove = async () => {
    // An open dialog would keep the focus from moving on.
    flushSync(() => setDeleting(false));
    await schedules.delete(id).catch((problem) => hasStatus(problem, 404) || Promise.reject(problem));
    onDeleted();
  };

  return (
    <article className="card padded schedule" aria-labelledby={messageId} aria-busy={busy}>
      <p className="row next">
        {cron ? <Repeat /> : <CalendarClock />}
        {nextAt && <time dateTime={nextAt}>{cron ? t.nextAt(moment(nextAt)) : moment(nextAt)}</time>}
        {paused && <span className="tag waiting">{t.paused}</span>}
      </p>
      <p id={messageId} className="wording" dir="auto">
        {unmask(message.slice(0, count))}
      </p>
      {more}
      <p className="byline">
        <span>{named(t.agentNames, item.agent)}</span>
        {cron ? (
          <span>
            <code>{cron}</code> {item.timezone}
          </span>
        ) : (
          <span>{t.recurrences.at}</span>
        )}
        {item.byModel && <span>{t.setByModel}</span>}
        {threadId ? (
          <a className="link" href={pathOf({ page: "chat", id: threadId })}>
            {t.openChat}
          </a>
        ) : (
          <span>{t.inNewChat}</span>
        )}
      </p>
      {error && <Notice tone="bad">{error}</Notice>}
      <div className="row choices">
        <button type="button" className="button" onClick={() => attempt(() => schedules.pause(id, !paused))}>
          {paused ? <Play /> : <Pause />}
          {paused ? t.resume : t.pause}
        </button>
        <button type="button" className="button" onClick={() => setDeleting(true)}>
          <Trash2 />
          {t.delete}…
        </button>
      </div>
      {deleting && (
        <ConfirmDeletion
          question={t.deleteScheduleQuestion}
          what={message}
          warning={t.deleteScheduleWarning}
          onConfirm={() => attempt(remove)}
          onClose={() => setDeleting(false)}
        />
      )}
    </article>
  );
}
