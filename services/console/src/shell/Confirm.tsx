import { useId, useState } from "react";
import { unmask } from "../format";
import { explain, useWords } from "../words";
import { Dialog, Notice } from "./controls";

interface Props {
  question: string;
  warning: string;
  /** What must be typed. */
  word: string;
  action: string;
  onConfirm: () => Promise<void>;
  onClose: () => void;
}

/** For what cannot be undone, and so must not happen by a stray click or key. */
export function Confirm({ question, warning, word, action, onConfirm, onClose }: Props) {
  const t = useWords();
  const id = useId();
  const [typed, setTyped] = useState("");
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  return (
    <Dialog label={question} className="confirm" onClose={onClose}>
      <div aria-busy={busy}>
        <h2>{question}</h2>
        <p>{warning}</p>
        <form
          className="arguments"
          onSubmit={(event) => {
            event.preventDefault();
            setState({ busy: true });
            onConfirm().then(onClose, (problem) => setState({ error: explain(problem) }));
          }}
        >
          <div className="field">
            <label htmlFor={id}>{t.typeToConfirm(word)}</label>
            <input
              id={id}
              autoComplete="off"
              autoCapitalize="none"
              value={typed}
              onChange={({ target }) => setTyped(target.value)}
            />
          </div>
          {error && <Notice tone="bad">{error}</Notice>}
          <div className="row">
            <button type="button" className="button" onClick={onClose}>
              {busy ? t.close : t.cancel}
            </button>
            <button type="submit" className="button danger" disabled={busy || typed.trim() !== word.trim()}>
              {busy ? t.working : action}
            </button>
          </div>
        </form>
      </div>
    </Dialog>
  );
}

/** For one small thing, where a second click is care enough. */
export function ConfirmDeletion({
  question,
  what,
  warning,
  onConfirm,
  onClose,
}: Pick<Props, "question" | "warning" | "onClose"> & { what: string; onConfirm: () => void }) {
  const t = useWords();
  return (
    <Dialog label={question} className="confirm" onClose={onClose}>
      <div>
        <h2>{question}</h2>
        <b>{unmask(what.length > 120 ? `${what.slice(0, 120)}…` : what)}</b>
        <p>{warning}</p>
        <div className="row">
          <button type="button" className="button" onClick={onClose}>
            {t.cancel}
          </button>
          <button type="button" className="button danger" onClick={onConfirm}>
            {t.delete}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
