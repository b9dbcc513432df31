/** A small form at one message, for an edit or a comment. What is typed in it is kept as a draft is. */

import { useEffect, useRef } from "react";
import { useStore } from "zustand";
import { useWords } from "../words";
import type { Conversation } from "./conversation";
import { isComposing, isSendKey } from "./keys";

export function useInlineForm(conversation: Conversation, messageId: string) {
  const text = useStore(conversation.store, ({ forms }) =>
    Object.hasOwn(forms, messageId) ? forms[messageId] : undefined,
  );
  const opener = useRef<HTMLButtonElement>(null);
  const wasOpen = useRef(false);
  const isOpen = text !== undefined;
  useEffect(() => {
    if (wasOpen.current && !isOpen && document.activeElement === document.body) opener.current?.focus();
    wasOpen.current = isOpen;
  }, [isOpen]);
  return {
    text,
    /** For the button that gets the focus back. */
    opener,
    write: (value: string) =>
      conversation.set({ forms: { ...conversation.state.forms, [messageId]: value } }),
    close() {
      const { [messageId]: _, ...forms } = conversation.state.forms;
      conversation.set({ forms });
    },
  };
}

interface Props {
  form: ReturnType<typeof useInlineForm>;
  label: string;
  remark?: string;
  action: string;
  maxLength?: number;
  disabled?: boolean;
  onSubmit: (text: string) => void;
}

export function InlineForm({ form, label, remark, action, maxLength, disabled, onSubmit }: Props) {
  const t = useWords();
  const box = useRef<HTMLTextAreaElement>(null);
  const text = form.text ?? "";
  const submit = (event: { preventDefault(): void }) => {
    event.preventDefault();
    if (!disabled) onSubmit(text.trim());
  };
  useEffect(() => {
    const area = box.current as HTMLTextAreaElement;
    area.focus();
    area.setSelectionRange(area.value.length, area.value.length);
  }, []);
  return (
    <form className="inline-form" onSubmit={submit}>
      <textarea
        ref={box}
        dir="auto"
        rows={2}
        aria-label={label}
        placeholder={label}
        maxLength={maxLength}
        value={text}
        onChange={({ target }) => form.write(target.value)}
        onKeyDown={(event) => {
          if (isSendKey(event)) submit(event);
          else if (event.key === "Escape" && !isComposing(event)) form.close();
        }}
      />
      <div className="row">
        <small className="grow">{remark}</small>
        <button type="button" className="button" onClick={form.close}>
          {t.cancel}
        </button>
        <button type="submit" className="button primary" disabled={disabled}>
          {action}
        </button>
      </div>
    </form>
  );
}
