/** Editing and regenerating on any AG-UI agent, since behind CopilotKit's runtime the page's is not ours. */

import {
  type AbstractAgent,
  type Message,
  randomUUID,
  type ToolMessage,
  type UserMessage,
} from "@ag-ui/client";
import { isOwn } from "./subagents.js";

/** The messages to run from, and what the request must say about them. */
export interface Rewind {
  messages: Message[];
  forwardedProps: { replaces?: string };
}

/** A result under the server's id asks for new words after it. A frontend's own id would make it a duplicate. */
export function asStored(result: ToolMessage): ToolMessage {
  return { ...result, id: `${result.toolCallId}-result` };
}

export function toEdit(messages: Message[], messageId: string, content: UserMessage["content"]): Rewind {
  const place = messages.findIndex(({ id, role }) => id === messageId && role === "user");
  if (place < 0) throw new Error(`There is no message of the user's with the id ${messageId}.`);
  return {
    messages: [...messages.slice(0, place), { id: randomUUID(), role: "user", content }],
    forwardedProps: { replaces: messageId },
  };
}

export function toRegenerate(messages: Message[], messageId?: string): Rewind {
  const named = messages.findLastIndex(({ id }) => id === (messageId ?? id));
  const asked = messages.findLastIndex(({ role }, place) => place <= named && role === "user");
  const question = messages[asked];
  if (!question) throw new Error("There is no such message to answer again.");
  // It answers no message, and asking the one before it anew would repeat the request that it tells of.
  if (messages[named]?.metadata?.origin)
    throw new Error("A run that the platform opened is not answered again.");
  const [kept, later] = [messages.slice(0, asked + 1), messages.slice(asked + 1)];
  if (later.some(({ role }) => role === "user")) {
    return { messages: kept, forwardedProps: { replaces: question.id } };
  }
  const calls = later.slice(0, later.findLastIndex(({ role }) => role === "tool") + 1);
  const result = calls.findLast(isOwn);
  const marked = calls.map((it) => (it === result && it.role === "tool" ? asStored(it) : it));
  return { messages: [...kept, ...marked], forwardedProps: {} };
}

/** If the gateway does not take the run, the messages that it would have replaced come back. */
export async function runFrom<T>(
  agent: AbstractAgent,
  { messages }: Rewind,
  run: () => Promise<T>,
): Promise<T> {
  await agent.detachActiveRun();
  const before = agent.messages;
  let started = false;
  const { unsubscribe } = agent.subscribe({
    onRunStartedEvent: () => {
      started = true;
    },
  });
  agent.setMessages(messages);
  try {
    return await run();
  } finally {
    unsubscribe();
    if (!started) agent.setMessages(before);
  }
}
