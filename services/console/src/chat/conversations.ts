/** The threads that this page has opened, and what becomes of one that changes or goes. */

import type { CallProgress } from "@sureloop/client";
import { create } from "zustand";
import { hasStatus, threads } from "../api";
import { go, newChatId, pathOf, useRoute } from "../router";
import { lasting } from "../storage";
import { refreshList } from "../thread-list";
import { words } from "../words";
import { Conversation } from "./conversation";
import { addToDraft } from "./drafting";
import { saidIn } from "./parts";
import type { ThreadState } from "./thread-state";

const conversations = new Map<string, Conversation>();
const beingDeleted = new Set<string>();

/** Chats whose first message the server has refused, each with its text. No list of the server's has them. */
export const useUnlisted = create<Record<string, string>>(() => ({}));

export function conversationOf(id: string): Conversation {
  const known = conversations.get(id);
  if (known) return known;
  const conversation = new Conversation(id);
  conversations.set(id, conversation);
  conversation.store.subscribe((state, before) => {
    if (conversations.get(id) !== conversation) return;
    if (state.outbox !== before.outbox || state.draft !== before.draft || state.summary !== before.summary)
      noteIfUnlisted(id, state);
    if (state.deleted && !beingDeleted.has(id)) rescue(conversation);
  });
  return conversation;
}

/** Sends what an earlier page left unsent, in chats that the user may never open again. */
export function sendLeftovers(): void {
  const unlisted = lasting.under("unlisted.");
  useUnlisted.setState(
    Object.fromEntries(unlisted.map((id) => [id, lasting.get<string>(`unlisted.${id}`) ?? ""])),
  );
  for (const id of new Set([...lasting.under("outbox."), ...unlisted])) conversationOf(id).refresh();
}

/** Another tab or device may have done it. */
export function threadChanged(id: string, deleted = false): void {
  const conversation = deleted && lasting.get(`draft.${id}`) ? conversationOf(id) : conversations.get(id);
  conversation?.refresh(deleted);
}

export function callProgressed({ threadId, toolCallId, message, fraction }: CallProgress): void {
  const conversation = conversations.get(threadId);
  conversation?.set({ progress: { ...conversation.state.progress, [toolCallId]: { message, fraction } } });
}

export async function deleteChat(id: string): Promise<void> {
  beingDeleted.add(id);
  try {
    await threads.delete(id).catch((error) => hasStatus(error, 404) || Promise.reject(error));
    forget(id);
    refreshList();
  } finally {
    beingDeleted.delete(id);
  }
}

export async function forkChat(id: string, messageId?: string): Promise<void> {
  const copy = await threads.fork(id, { messageId });
  const title = [...words().forkOf(copy.title)].slice(0, 200).join("");
  // The fork is there even if it keeps its source's title.
  await threads.rename(copy.id, title).catch(() => {});
  go(pathOf({ page: "chat", id: copy.id }));
}

function noteIfUnlisted(id: string, { summary, messages, outbox, draft }: ThreadState): void {
  const { [id]: before, ...others } = useUnlisted.getState();
  const refused = outbox.find(({ refusal }) => refusal);
  // It stays listed while the message is back in the box, being corrected.
  const said = refused ? saidIn(refused.message) : before !== undefined && draft;
  const title = said && !summary && !messages.length ? said.text.slice(0, 80) : undefined;
  if (title === before) return;
  lasting.set(`unlisted.${id}`, title);
  useUnlisted.setState(title === undefined ? others : { ...others, [id]: title }, true);
}

/** What the user had not yet sent moves to a new chat. */
function rescue({ id, state }: Conversation): void {
  const fresh = conversationOf(newChatId());
  const typed = Object.values(state.forms).map((text) => ({ text, files: [] }));
  for (const said of [...state.outbox.map(({ message }) => saidIn(message)), ...typed, state.draft])
    addToDraft(fresh, said);
  if (useRoute.getState().id === id) fresh.set({ note: "deletedElsewhere" });
  forget(id);
}

function forget(id: string): void {
  const conversation = conversations.get(id);
  conversations.delete(id);
  conversation?.close();
  if (useRoute.getState().id === id) go("/");
  for (const kind of ["outbox", "draft", "forms", "answers", "unlisted"])
    lasting.set(`${kind}.${id}`, undefined);
  const { [id]: _, ...others } = useUnlisted.getState();
  useUnlisted.setState(others, true);
}

addEventListener("beforeunload", (event) => {
  // These are only in memory. A hidden page is leaving because its user has changed.
  const inFlight = [...conversations.values()].some(({ state }) => state.uploads.length || state.hearing);
  if (inFlight && !document.body.hidden) event.preventDefault();
});
