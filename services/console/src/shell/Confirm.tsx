import { useId, useState } from "react";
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
