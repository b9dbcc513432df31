import { useEffect, useId, useRef } from "react";
import { useWords } from "../words";

/** The server's limit. */
const LONGEST = 2000;

interface Props {
  label: string;
  reason: string;
  onType: (reason: string) => void;
  onSubmit: () => void;
  onCancel: () => void;
}

export function ReasonForm({ label, reason, onType, onSubmit, onCancel }: Props) {
  const t = useWords();
  const id = useId();
  const box = useRef<HTMLTextAreaElement>(null);
  useEffect(() => box.current?.focus(), []);
  return (
    <form
      className="arguments"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      <div className="field">
        <label htmlFor={id}>{label}</label>
        <textarea
          id={id}
          ref={box}
          rows={2}
          maxLength={LONGEST}
          value={reason}
          onChange={({ target }) => onType(target.value)}
        />
      </div>
      <div className="row choices">
        <button type="submit" className="button danger">
          {t.deny}
        </button>
        <button type="button" className="button" onClick={onCancel}>
          {t.cancel}
        </button>
      </div>
    </form>
  );
}
