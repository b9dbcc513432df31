/** What a person has decided or typed about a thread's open questions. It outlives the screen, and a reload. */

import type { Interrupt, ResumeEntry } from "@ag-ui/client";
import { createStore, type StoreApi } from "zustand";
import type { Conversation } from "../chat/conversation";
import { focusMessageBox } from "../chat/focus";
import { awaitsApproval, isQuestion } from "../chat/thread-state";
import { inTab } from "../storage";

export interface Decision {
  approved: boolean;
  editedArgs?: Record<string, unknown>;
  review?: boolean;
  /** To a question. */
  answer?: string;
  reason?: string;
}

export interface Answer {
  decision?: Decision;
  /** The form that is open. */
  form?: "edit" | "deny";
  /** The fields that were touched, each with its text. */
  typed?: [string, string][];
  /** What is typed under a question. */
  words?: string;
  reason?: string;
}

/** By interrupt. A question keeps its id when an edit is refused, but gets a new `expiresAt`. */
type Answers = Record<string, Answer & { expiresAt?: string }>;

const stores = new WeakMap<Conversation, StoreApi<Answers>>();

export function answersOf(conversation: Conversation): StoreApi<Answers> {
  const known = stores.get(conversation);
  if (known) return known;
  const key = `answers.${conversation.id}`;
  const store = createStore<Answers>(() => inTab.get(key) ?? {});
  store.subscribe((answers) => inTab.set(key, Object.keys(answers).length ? answers : undefined));
  // Not when they are sent: the request may fail, and an edit may be refused.
  conversation.store.subscribe(({ status }, before) => {
    if (status !== before.status && status !== "running" && status !== "waiting") store.setState({}, true);
  });
  stores.set(conversation, store);
  return store;
}

export function answerTo({ id, expiresAt }: Interrupt, answers: Answers): Answer {
  const answer = answers[id] ?? {};
  if (answer.expiresAt === expiresAt) return answer;
  return { typed: answer.typed, form: answer.typed && "edit" };
}

export function change(conversation: Conversation, interrupt: Interrupt, changes: Answer): void {
  answersOf(conversation).setState((answers) => ({
    [interrupt.id]: { ...answerTo(interrupt, answers), ...changes, expiresAt: interrupt.expiresAt },
  }));
}

export const denial = ({ reason }: Answer): Decision => ({
  approved: false,
  reason: reason?.trim() || undefined,
});

/** The server's limit. */
export const LONGEST_ANSWER = 10_000;

/** Reads the conversation's own state, since a double click lands before the screen has caught up. */
export function sendIfAllDecided(conversation: Conversation): void {
  const answers = answersOf(conversation).getState();
  const { status, interrupts } = conversation.state;
  if (status !== "waiting" || !interrupts.every((interrupt) => answerTo(interrupt, answers).decision)) return;
  conversation.decide(decidedSoFar(conversation));
  focusMessageBox();
}

/** Where only questions wait, this answers the first that is open. False if it must go as a message. */
export function answerWith(conversation: Conversation, text: string): boolean {
  const answers = answersOf(conversation).getState();
  const first = conversation.state.interrupts.find((interrupt) => !answerTo(interrupt, answers).decision);
  if (!first || awaitsApproval(conversation.state) || text.length > LONGEST_ANSWER) return false;
  change(conversation, first, { decision: { approved: true, answer: text } });
  sendIfAllDecided(conversation);
  return true;
}

const replyTo = ({ id }: Interrupt, { answer }: Decision): ResumeEntry =>
  answer === undefined
    ? { interruptId: id, status: "cancelled" }
    : { interruptId: id, status: "resolved", payload: { answer } };

/** What goes with a message that is written while questions are open. The server denies the rest. */
export function decidedSoFar(conversation: Conversation): ResumeEntry[] {
  const answers = answersOf(conversation).getState();
  return conversation.state.interrupts.flatMap((interrupt): ResumeEntry[] => {
    const answer = answerTo(interrupt, answers);
    if (isQuestion(interrupt) && answer.decision) return [replyTo(interrupt, answer.decision)];
    const payload = answer.decision ?? (answer.form === "deny" && denial(answer));
    return payload ? [{ interruptId: interrupt.id, status: "resolved" as const, payload }] : [];
  });
}
