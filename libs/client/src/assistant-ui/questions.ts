/** assistant-ui puts an approval on its call, but not a question, nor an approval that waits beside one. */

import {
  type AgUiInterrupt,
  type AgUiResumeEntry,
  useAgUiInterrupts,
  useAgUiSubmitInterruptResponses,
} from "@assistant-ui/react-ag-ui";
import { useState } from "react";

export const holdsQuestion = (interrupts: readonly AgUiInterrupt[]): boolean =>
  interrupts.some(({ reason }) => reason === "input_required");

export interface SureloopQuestions {
  /** The questions that have no response yet, and the approvals that wait with them. */
  interrupts: AgUiInterrupt[];
  /** The last response sends them all, and then rejects if that run fails. */
  resolve(payload: { answer: string } | { approved: boolean }, id: string): Promise<void>;
  /** Declines a question, or denies a call. */
  cancel(id: string): Promise<void>;
}

export function useSureloopQuestions(): SureloopQuestions {
  const waiting = useAgUiInterrupts();
  const submit = useAgUiSubmitInterruptResponses();
  const [given, setGiven] = useState<AgUiResumeEntry[]>([]);
  const respond = async (entry: AgUiResumeEntry) => {
    const entries = waiting.flatMap(({ id }) => [entry, ...given].find((it) => it.interruptId === id) ?? []);
    if (entries.length < waiting.length) return setGiven(entries);
    // If the request is refused, they are all asked again.
    setGiven([]);
    await submit(entries);
  };
  const open = waiting.filter(({ id }) => given.every(({ interruptId }) => interruptId !== id));
  return {
    interrupts: holdsQuestion(waiting) ? open : [],
    resolve: (payload, interruptId) => respond({ interruptId, status: "resolved", payload }),
    cancel: (interruptId) => respond({ interruptId, status: "cancelled" }),
  };
}
