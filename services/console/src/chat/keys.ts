import type { KeyboardEvent } from "react";

// Safari ends a composition before its last keydown, which then has only this code to show for it.
const IME_KEY = 229;

/** Whether the key belongs to an input method, which uses Enter and Escape for its own candidates. */
export const isComposing = (event: KeyboardEvent) =>
  event.nativeEvent.isComposing || event.keyCode === IME_KEY;

export const isSendKey = (event: KeyboardEvent) =>
  event.key === "Enter" && !event.shiftKey && !isComposing(event);
