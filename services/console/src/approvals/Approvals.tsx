import type { Interrupt } from "@ag-ui/client";
import { useStore } from "zustand";
import type { Conversation } from "../chat/conversation";
import { focusMessageBox } from "../chat/focus";
import type { ThreadState } from "../chat/thread-state";
import { useWords } from "../words";
import { Approval } from "./Approval";
import { type Answer, answersOf, answerTo, change, type Decision, decidedSoFar, denial } from "./answers";
import { askedIn } from "./asked";

/** Calls run in the model's order, so the answers go together: the last decision sends them. */
export function Approvals({ conversation, state }: { conversation: Conversation; state: ThreadState }) {
  const t = useWords();
  const { interrupts, messages } = state;
  const answers = useStore(answersOf(conversation));
  const waiting = useStore(conversation.store, ({ status }) => status === "waiting");
  const open = interrupts.filter((interrupt) => !answerTo(interrupt, answers).decision);
  const some = open.length < interrupts.length;

  const isAsked = (id: string) => interrupts.some(({ toolCallId }) => toolCallId === id);
  const calls =
    messages
      .map((message) => (message.role === "assistant" && message.toolCalls) || [])
      .findLast((made) => made.some(({ id }) => isAsked(id))) ?? [];
  const finished = new Set(messages.map((message) => message.role === "tool" && message.toolCallId));
  const behind = calls.filter(({ id }) => !isAsked(id) && !finished.has(id)).length;

  const sendIfAllDecided = () => {
    const now = answersOf(conversation).getState();
    // The conversation's own state, since a double click lands before the screen has caught up.
    const { status, interrupts: asked } = conversation.state;
    if (status !== "waiting" || !asked.every((interrupt) => answerTo(interrupt, now).decision)) return;
    conversation.decide(decidedSoFar(conversation));
    focusMessageBox();
  };
  const decide = (which: Interrupt[], decision: (answer: Answer) => Decision) => {
    for (const interrupt of which)
      change(conversation, interrupt, { decision: decision(answerTo(interrupt, answers)), form: undefined });
    sendIfAllDecided();
  };

  return (
    <div className="approvals">
      {interrupts.map((interrupt, index) => (
        <Approval
          key={interrupt.id}
          asked={askedIn(
            interrupt,
            calls.find(({ id }) => id === interrupt.toolCallId),
          )}
          heading={
            interrupts.length > 1
              ? `${t.needsApproval} · ${t.place(index + 1, interrupts.length)}`
              : t.needsApproval
          }
          answer={answerTo(interrupt, answers)}
          onChange={(changes) => change(conversation, interrupt, changes)}
          onDecide={(decision) => decide([interrupt], () => decision)}
        />
      ))}
      {behind > 0 && <p className="all faint">{t.waitingBehind(behind)}</p>}
      {!open.length && waiting && (
        <div className="row all">
          <p className="grow">{t.decisionsUnsent}</p>
          <button type="button" className="button primary" onClick={sendIfAllDecided}>
            {t.sendDecisions}
          </button>
        </div>
      )}
      {interrupts.length > 1 && open.length > 0 && (
        <div className="row all">
          <p className="grow">
            <b>{t.approvalsWaiting(open.length)}</b>
            <small>{some ? t.decideRest : t.decideAll}</small>
          </p>
          {/* It would approve what the user is in the middle of changing or denying. */}
          <button
            type="button"
            className="button primary"
            disabled={open.some((interrupt) => answerTo(interrupt, answers).form)}
            onClick={() => decide(open, () => ({ approved: true }))}
          >
            {some ? t.approveRest : t.approveAll}
          </button>
          <button type="button" className="button" onClick={() => decide(open, denial)}>
            {some ? t.denyRest : t.denyAll}
          </button>
        </div>
      )}
    </div>
  );
}
