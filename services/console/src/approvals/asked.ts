/** A question about a call, whether it came in a chat or to the inbox. */

import type { Interrupt, ToolCall } from "@ag-ui/client";
import { parseJson } from "../format";

export interface Asked {
  tool: string;
  args: unknown;
  /** No number in `args` is too long for JavaScript. */
  exact: boolean;
  /** The tool's own question. */
  message?: string | null;
  card?: unknown;
  why: string;
  expiresAt?: string;
  /** Why the tool refused this person's edit. */
  refusal?: string | null;
  changed?: boolean;
  /** It shows the result of this person's edit. */
  reviewing?: boolean;
  /** `args` are then as approved, which after an edit is not what `message` and `card` show. */
  approved?: boolean;
  /** Someone else asked for it. */
  forApprover?: boolean;
}

export function askedIn({ id, toolCallId, expiresAt, metadata }: Interrupt, call?: ToolCall): Asked {
  const {
    toolName = call?.function.name ?? "",
    why = "policy",
    card,
    toolMessage,
    refusal,
    changed,
  } = metadata ?? {};
  const { value: args, exact } = parseJson(call?.function.arguments ?? "{}");
  // Only an approval leads to a second question about a call. If nothing else has changed, an edit has.
  const reviewing = id !== toolCallId && !changed && !refusal;
  return {
    tool: toolName,
    args,
    exact,
    message: toolMessage,
    card,
    why,
    expiresAt,
    refusal,
    changed,
    reviewing,
  };
}
