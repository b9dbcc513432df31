/** What has become of a call that outlived its turn. */

import type { ToolMessage } from "@ag-ui/client";
import { type Pending, readPending, type Settled } from "@sureloop/client";
import type { Progress, ThreadState } from "./thread-state";

export interface Fate {
  pending: Pending;
  /** `asked` is known only from a stream. `elsewhere` is a fork's copy, which waits for nothing. */
  stage: "asked" | "waiting" | "running" | "settled" | "elsewhere";
  settled?: Settled;
  /** It is a sub-agent's answer that settled it, which follows a denial too. */
  answered?: boolean;
  progress?: Progress;
  /** The result that the outcome's files are on. */
  first?: ToolMessage;
}

/** Null for any other result. */
export function fateOf(
  result: ToolMessage,
  results: Map<string, ToolMessage>,
  state: ThreadState,
): Fate | null {
  const isCandidate = typeof result.content === "string" && result.content.startsWith('{"pending"');
  const pending = isCandidate && readPending(result.content);
  if (!pending) return null;
  // An identical call gets the first one's id. A fetched page that looks the same cannot know a call's id.
  const askedId = pending.id.replace(/\.\d+$/, "");
  // A call to a sub-agent has the id of what that one waits for, so only the server can say that it waits.
  const isKnown =
    result.metadata?.settled || state.pending.some(({ toolCallId }) => toolCallId === result.toolCallId);
  const callId = isKnown ? result.toolCallId : askedId;
  const [first, open] = [results.get(callId), state.pending.find(({ toolCallId }) => toolCallId === callId)];
  const progress = state.progress[callId];
  const settled = first?.metadata?.settled;
  if (settled)
    return {
      pending,
      stage: "settled",
      settled,
      first,
      answered: settled.outcome === "ok" && askedId !== callId,
    };
  if (open) return { pending: open, stage: open.status, progress };
  if (!first) return null;
  const latestTurn = state.messages.slice(state.messages.findLastIndex(({ role }) => role === "user") + 1);
  return {
    pending,
    progress,
    stage: state.status === "running" && latestTurn.includes(result) ? "asked" : "elsewhere",
  };
}
