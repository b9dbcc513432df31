/** Sub-agents, as a tree under the calls that began them. */

import type { Message, ToolCall } from "@ag-ui/client";

export interface Subagent {
  /** Of the call that gave it its task. */
  id: string;
  name: string;
}

export interface SubagentTree extends Subagent {
  /** In order: its own sub-agents, and those of its calls that the user was asked about. */
  parts: (SubagentTree | ToolCall)[];
}

/** False for a sub-agent's call or result, which is shown in the thread but is no part of its conversation. */
export const isOwn = ({ subagentRunId }: Message): boolean => !subagentRunId;

/** From the thread's own child down to the one whose call this message holds. Empty for any other message. */
export const subagentsOf = (message?: Message): Subagent[] => message?.metadata?.subagents ?? [];

/** By the id of the thread's own call. `working` has the paths of any others to show, as a stream names them. */
export function nestSubagents(
  messages: readonly Message[],
  working: readonly Subagent[][] = [],
): Map<string, SubagentTree> {
  const [top, all] = [new Map<string, SubagentTree>(), new Map<string, SubagentTree>()];
  const reach = (path: Subagent[]) => {
    let found: SubagentTree | undefined;
    for (const { id, name } of path) {
      if (!all.has(id)) {
        const fresh = { id, name, parts: [] };
        all.set(id, fresh);
        if (found) found.parts.push(fresh);
        else top.set(id, fresh);
      }
      found = all.get(id);
    }
    return found;
  };
  for (const message of messages)
    if (message.role === "assistant") reach(subagentsOf(message))?.parts.push(...(message.toolCalls ?? []));
  for (const path of working) reach(path);
  return top;
}
