/** What is known of one thread, and how pages of history fold into it. */

import type { Interrupt, Message, ResumeEntry, UserMessage } from "@ag-ui/client";
import type { History, PendingCall, Subagent, ThreadStatus, ThreadSummary } from "@sureloop/client";
import type { StoredFile } from "../api";
import { newChatId } from "../router";
import { lasting } from "../storage";

/** A message that the server has not yet taken. */
export interface Outgoing {
  message: UserMessage;
  runId: string;
  agent: string;
  /** What its user had decided about open questions, which it would otherwise deny. */
  resume?: ResumeEntry[];
  /** The message that it is an edit of. */
  replaces?: string;
  refusal?: string;
}

export interface Draft {
  text: string;
  files: StoredFile[];
  /** A recording, either stored or still as base64. */
  voice?: { mimeType: string; id?: string; data?: string };
}

export const NO_DRAFT: Draft = { text: "", files: [] };
export const isFilled = ({ text, files, voice }: Draft) => Boolean(text.trim() || files.length || voice);

export interface Upload {
  key: number;
  file: File;
  request: AbortController;
}

export interface Progress {
  message?: string | null;
  fraction?: number | null;
}

export interface ThreadState {
  loaded: boolean;
  summary?: ThreadSummary;
  deleted: boolean;
  agent?: string;
  status: ThreadStatus | null;
  /** Unlike `status`, it holds while a message is being sent. */
  withStaff: boolean;
  messages: Message[];
  /** Leads to older messages. */
  cursor: string | null;
  interrupts: Interrupt[];
  pending: PendingCall[];
  /** Stored, but behind a turn that is running or waits for approval. */
  queued: UserMessage[];
  outbox: Outgoing[];
  draft: Draft;
  uploads: Upload[];
  /** How many recordings and dictations have yet to reach the draft. */
  hearing: number;
  /** Send was pressed, and waits for those and for the uploads. */
  pendingSend: { sawApproval: boolean } | null;
  /** The text in each open edit or comment, by its message. */
  forms: Record<string, string>;
  /** The stages that this run has entered. */
  stages: string[];
  progress: Record<string, Progress>;
  /** The sub-agents that are at work, each with the path down to it. */
  working: Record<string, Subagent[]>;
  /** A run has begun, and its events are being followed. */
  streaming: boolean;
  connected: boolean;
  stopping: boolean;
  error: string | null;
  note: "pressApprove" | "deletedElsewhere" | "answerStands" | null;
}

export const isQuestion = ({ reason }: Interrupt) => reason === "input_required";

/** A message would deny it, whereas it answers a question. */
export const awaitsApproval = ({ interrupts }: ThreadState) => !interrupts.every(isQuestion);

/** A new chat has another id after a reload, and the same draft. */
export const draftKey = (id: string) => (id === newChatId() ? "new-draft" : `draft.${id}`);

export function emptyThread(id: string): ThreadState {
  return {
    loaded: id === newChatId(),
    deleted: false,
    status: null,
    withStaff: false,
    messages: [],
    cursor: null,
    interrupts: [],
    pending: [],
    queued: [],
    outbox: lasting.get(`outbox.${id}`) ?? [],
    draft: lasting.get(draftKey(id)) ?? NO_DRAFT,
    uploads: [],
    hearing: 0,
    pendingSend: null,
    forms: lasting.get(`forms.${id}`) ?? {},
    stages: [],
    progress: {},
    working: {},
    streaming: false,
    connected: true,
    stopping: false,
    error: null,
    note: null,
  };
}

/** Stores what the user wrote and the server does not have, if it has changed. */
export function save(id: string, { outbox, draft, forms }: ThreadState, before?: ThreadState): void {
  if (outbox !== before?.outbox) lasting.set(`outbox.${id}`, outbox.length ? outbox : undefined);
  if (draft !== before?.draft) lasting.set(draftKey(id), isFilled(draft) ? draft : undefined);
  if (forms !== before?.forms) lasting.set(`forms.${id}`, Object.keys(forms).length ? forms : undefined);
}

/** Keeps the older messages that the user has scrolled back to. */
export function withNewest(known: Message[], newest: Message[]): Message[] {
  const overlap = known.findIndex(({ id }) => id === newest[0]?.id);
  return [...known.slice(0, Math.max(0, overlap)), ...newest];
}

export function withPage(state: ThreadState, page: History): Partial<ThreadState> {
  const messages = withNewest(state.messages, page.messages);
  const answered = messages.findLastIndex(({ role }) => role !== "user");
  const [running, waiting] = [page.status === "running", page.status === "waiting"];
  const lasts = Object.entries(state.progress).filter(([id]) =>
    page.pending.some(({ toolCallId }) => toolCallId === id),
  );
  return {
    loaded: true,
    connected: true,
    status: page.status,
    withStaff: page.status === "with_staff",
    interrupts: page.interrupts,
    pending: page.pending,
    messages: waiting ? messages.slice(0, answered + 1) : messages,
    cursor: messages.length > page.messages.length ? state.cursor : page.nextCursor,
    queued: running || waiting ? (messages.slice(answered + 1) as UserMessage[]) : [],
    ...(running ? {} : { stages: [], working: {}, progress: Object.fromEntries(lasts), stopping: false }),
  };
}

export function withOlder(state: ThreadState, page: History): Partial<ThreadState> {
  const known = new Set(state.messages.map(({ id }) => id));
  return {
    messages: [...page.messages.filter(({ id }) => !known.has(id)), ...state.messages],
    cursor: page.nextCursor,
  };
}
