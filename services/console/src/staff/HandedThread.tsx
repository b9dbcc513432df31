import { randomUUID } from "@ag-ui/client";
import { ArrowLeft } from "lucide-react";
import { useEffect, useId, useRef, useState } from "react";
import { api, type Handover } from "../api";
import { isSendKey } from "../chat/keys";
import { moment, unmask } from "../format";
import { IconButton, Notice } from "../shell/controls";
import { inTab } from "../storage";
import { explain, useWords } from "../words";
import { HandedHistory } from "./HandedHistory";

const LONGEST_REPLY = 20_000;

/** The server stores an id once. So a retry keeps it, and other words get another. */
interface Reply {
  id: string;
  text: string;
}

interface Props {
  handover: Handover;
  /** It was released elsewhere, or its wait is over. */
  ended: boolean;
  onChange: () => void;
  onClose: () => void;
}

export function HandedThread({ handover, ended, onChange, onClose }: Props) {
  const t = useWords();
  const [boxId, key] = [useId(), `reply.${handover.id}`];
  const box = useRef<HTMLTextAreaElement>(null);
  const [reply, setReply] = useState(() => inTab.get<Reply>(key));
  const [{ busy, error }, setAttempt] = useState<{ busy?: boolean; error?: string }>({});
  const text = reply?.text.trim();
  useEffect(() => box.current?.focus(), []);

  const write = (typed: string) => {
    const next = typed ? { id: randomUUID(), text: typed } : undefined;
    inTab.set(key, next);
    setReply(next);
  };
  const attempt = async (request: Promise<unknown>, done: () => void) => {
    setAttempt({ busy: true });
    try {
      await request;
      setAttempt({});
      done();
    } catch (problem) {
      setAttempt({ error: explain(problem) });
    }
    onChange();
  };
  const send = (event: { preventDefault(): void }) => {
    event.preventDefault();
    if (reply && text && !busy && !ended)
      attempt(api.staff.reply(handover.id, { id: reply.id, text }), () => write(""));
  };

  return (
    <>
      <div className="row">
        <IconButton label={t.backToQueue} onClick={onClose}>
          <ArrowLeft />
        </IconButton>
        <h2 className="card-title grow">
          <bdi>{unmask(handover.user)}</bdi>
        </h2>
      </div>
      <p className="text faint" dir="auto">
        {unmask(handover.reason)}
      </p>
      {ended ? <Notice tone="wait">{t.handoverEnded}</Notice> : <HandedHistory handover={handover} />}
      <form className="arguments reply" onSubmit={send}>
        {error && !ended && <Notice tone="bad">{error}</Notice>}
        <div className="field">
          <label htmlFor={boxId}>{t.yourReply}</label>
          <textarea
            id={boxId}
            ref={box}
            dir="auto"
            rows={2}
            maxLength={LONGEST_REPLY}
            readOnly={busy}
            value={reply?.text ?? ""}
            onChange={({ target }) => write(target.value)}
            onKeyDown={(event) => isSendKey(event) && send(event)}
          />
        </div>
        <div className="row choices">
          <button type="submit" className="button primary" disabled={!text || busy || ended}>
            {t.send}
          </button>
          {/* It would leave what is typed unsent, for good. */}
          <button
            type="button"
            className="button"
            disabled={Boolean(text) || busy || ended}
            onClick={() => attempt(api.staff.release(handover.id), onClose)}
          >
            {t.release}
          </button>
          {!ended && <small>{t.returnsAt(moment(handover.expiresAt))}</small>}
        </div>
      </form>
    </>
  );
}
