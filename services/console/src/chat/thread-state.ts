/** What is known of one thread, and how pages of history fold into it. */

import type { Interrupt, Message, ResumeEntry, UserMessage } from "@ag-ui/client";
import type { History, ThreadStatus } from "@sureloop/client";
import type { StoredFile } from "../api";
import { newChatId } from "../router";
import { inTab } from "../storage";

/** A message that the server has not yet taken. */
export interface Outgoing {
  message: UserMessage;
  runId: string;
  agent: string;
  /** What its user had decided about open questions, which it would otherwise deny. */
  resume?: ResumeEntry[];
  refusal?: string;
}

export interface Draft {
  text: string;
  files: StoredFile[];
}

export interface Progress {
  message?: string | null;
  fraction?: number | null;
}

export interface ThreadState {
  loaded: boolean;
  agent?: string;
  status: ThreadStatus | null;
  messages: Message[];
  /** Leads to older messages. */
  cursor: string | null;
  interrupts: Interrupt[];
  /** Stored, but behind the run being followed, whose snapshots leave them out. */
  queued: UserMessage[];
  outbox: Outgoing[];
  draft: Draft;
  /** The stages that this run has entered. */
  stages: string[];
  progress: Record<string, Progress>;
  /** A run has begun, and its events are being followed. */
  streaming: boolean;
  connected: boolean;
  stopping: boolean;
  error: string | null;
}

/** A new chat has another id after a reload, and the same draft. */
export const draftKey = (id: string) => (id === newChatId() ? "new-draft" : `draft.${id}`);

export function emptyThread(id: string): ThreadState {
  return {
    loaded: id === newChatId(),
    status: null,
    messages: [],
    cursor: null,
    interrupts: [],
    queued: [],
    outbox: inTab.get(`outbox.${id}`) ?? [],
    draft: inTab.get(draftKey(id)) ?? { text: "", files: [] },
    stages: [],
    progress: {},
    streaming: false,
    connected: true,
    stopping: false,
    error: null,
  };
}

/** Keeps the older messages that the user has scrolled back to. */
export function withNewest(known: Message[], newest: Message[]): Message[] {
  const overlap = known.findIndex(({ id }) => id === newest[0]?.id);
  return [...known.slice(0, Math.max(0, overlap)), ...newest];
}

export function withPage(state: ThreadState, page: History): Partial<ThreadState> {
  const messages = withNewest(state.messages, page.messages);
  const answered = messages.findLastIndex(({ role }) => role !== "user");
  const running = page.status === "running";
  return {
    loaded: true,
    connected: true,
    status: page.status,
    interrupts: page.interrupts,
    messages,
    cursor: messages.length > page.messages.length ? state.cursor : page.nextCursor,
    queued: running ? (messages.slice(answered + 1) as UserMessage[]) : [],
    ...(running ? {} : { stages: [], progress: {}, stopping: false }),
  };
}

export function withOlder(state: ThreadState, page: History): Partial<ThreadState> {
  const known = new Set(state.messages.map(({ id }) => id));
  return {
    messages: [...page.messages.filter(({ id }) => !known.has(id)), ...state.messages],
    cursor: page.nextCursor,
  };
}
