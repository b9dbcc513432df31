/** Messages that joined a running turn. Its stream says where they belong only as it ends, so history is asked. */

import type { Message } from "@ag-ui/client";

export interface Steer {
  message: Message;
  /** The id of the message before it. */
  after: string;
}

/** The user's messages in a run, beyond the one that began it. */
export function steersIn(history: Message[], runId: string): Steer[] {
  const run = history.filter(({ metadata }) => metadata?.runId === runId);
  return run.flatMap((message, place) => {
    const before = run[place - 1];
    return before && message.role === "user" ? [{ message, after: before.id }] : [];
  });
}

export function isSteer(messages: Message[], place: number): boolean {
  const { role, metadata } = messages[place] ?? {};
  return (
    role === "user" && Boolean(metadata?.runId) && metadata?.runId === messages[place - 1]?.metadata?.runId
  );
}

export function withSteers(streamed: readonly Message[], steers: Steer[]): Message[] {
  let messages = [...streamed];
  for (const { message, after } of steers) {
    const others = messages.filter(({ id }) => id !== message.id);
    const place = others.findIndex(({ id }) => id === after);
    if (place >= 0) messages = others.toSpliced(place + 1, 0, message);
  }
  return messages;
}
