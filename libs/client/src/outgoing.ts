/**
 * The server owns the history, so a request needs only what it has not seen. A UI kit edits and regenerates
 * by cutting its list of messages, and this finds out which it did.
 */

import type { Message, RunAgentInput, RunAgentParameters } from "@ag-ui/client";
import { callIdOf } from "./approvals.js";
import { asStored } from "./rewind.js";
import { isOwn } from "./subagents.js";

// More than a throwaway run's model is shown.
const THROWAWAY_MESSAGES = 61;

const isUsers = ({ role }: Message) => role === "user";

export function isThrowaway(run?: RunAgentParameters): boolean {
  return run?.forwardedProps?.ephemeral === true;
}

/** `stored` is what this client held when the server was last known to have all of it. */
export function outgoing(input: RunAgentInput, stored: readonly Message[]): RunAgentInput {
  if (isThrowaway(input)) return { ...input, messages: input.messages.slice(-THROWAWAY_MESSAGES) };
  const given = input.forwardedProps ?? {};
  const own = input.messages.filter(isOwn);
  const edit = given.replaces || input.resume?.length ? undefined : editIn(own, stored);
  const messages = edit ? [edit.message] : newMessages({ ...input, messages: own }, stored);
  // This client can cancel, so a closed stream never means Stop.
  const forwardedProps = {
    onDisconnect: "continue",
    seen: endOf(own, messages, stored),
    ...given,
    ...(edit && { replaces: edit.replaces }),
  };
  return { ...input, messages, forwardedProps };
}

/** An edit hides messages, so whatever could be a partly loaded history or an old branch is not one. */
function editIn(messages: readonly Message[], stored: readonly Message[]) {
  const [held, before] = [messages.filter(isUsers), stored.filter(isUsers)];
  const places = new Map(before.map(({ id }, place) => [id, place]));
  const kept = held.findLast(({ id }) => places.has(id));
  if (!kept) return;
  const added = held.slice(held.indexOf(kept) + 1);
  const dropped = before[(places.get(kept.id) as number) + 1];
  if (added.length) {
    const message = messages.at(-1) as Message;
    return dropped && added[0] === message ? { replaces: dropped.id, message } : undefined;
  }
  const changed = held.find((message) => differ(message, before[places.get(message.id) ?? -1]));
  // A list that ends in an earlier turn asks for another answer there.
  const message = changed ?? (dropped && kept);
  return message && { replaces: message.id, message };
}

/** Only plain texts are compared, since kits and the server each have their own form for parts. */
function differ({ content: now }: Message, stored?: Message): boolean {
  const then = stored?.content;
  if (typeof now !== "string" || typeof then !== "string") return false;
  return now.trim() !== "" && now.replace(/\s+/g, "") !== then.replace(/\s+/g, "");
}

function newMessages({ messages, tools, resume }: RunAgentInput, stored: readonly Message[]): Message[] {
  const last = messages.at(-1);
  if (!resume?.length && last?.role === "tool" && stored.some((it) => answers(it, last.toolCallId))) {
    return [asStored({ ...last, content: "" })];
  }
  const tail = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const frontend = new Set(tools?.map(({ name }) => name));
  const answerable = new Set([
    ...messages
      .flatMap((message) => (message.role === "assistant" ? (message.toolCalls ?? []) : []))
      .filter((call) => frontend.has(call.function.name))
      .map((call) => call.id),
    // CopilotKit files an approval as a result. The gateway corrects that only if it sees it.
    ...(resume ?? []).map(({ interruptId }) => callIdOf(interruptId)),
  ]);
  const fresh = tail.filter(
    (message) => isUsers(message) || (message.role === "tool" && answerable.has(message.toolCallId)),
  );
  if (resume?.length) return fresh;
  // With nothing new, the last result or else the last user message asks for another answer.
  if (last?.role === "tool" && !fresh.includes(last)) return [...fresh, last];
  return fresh.length ? fresh : messages.filter(isUsers).slice(-1);
}

function answers(message: Message, callId: string): boolean {
  return message.role === "tool" && message.toolCallId === callId;
}

/** Where this client's copy ends. The gateway sends a snapshot if the thread has gone further. */
function endOf(messages: readonly Message[], sent: readonly Message[], stored: readonly Message[]) {
  const held = messages.filter((it) => !sent.includes(it) || stored.some(({ id }) => id === it.id));
  const last = held.findLast(({ role }) => role === "assistant" || role === "tool");
  const userMessageId = held.findLast(isUsers)?.id;
  if (last?.role === "tool") return { userMessageId, tail: { id: last.toolCallId } };
  if (last?.role !== "assistant") return { userMessageId };
  const characters = [...(last.content ?? "")].length;
  return { userMessageId, tail: { id: last.id, characters, calls: last.toolCalls?.length ?? 0 } };
}
