import type { Interrupt } from "@ag-ui/client";
import { subagentsOf } from "@sureloop/client";
import { useStore } from "zustand";
import type { Conversation } from "../chat/conversation";
import { isQuestion, type ThreadState } from "../chat/thread-state";
import { named, useWords } from "../words";
import { Approval } from "./Approval";
import { type Answer, answersOf, answerTo, change, type Decision, denial, sendIfAllDecided } from "./answers";
import { askedIn } from "./asked";
import { Question } from "./Question";

/** Calls run in the model's order, so the answers go together: the last decision sends them. */
export function Approvals({ conversation, state }: { conversation: Conversation; state: ThreadState }) {
  const t = useWords();
  const { interrupts, messages } = state;
  const answers = useStore(answersOf(conversation));
  const waiting = useStore(conversation.store, ({ status }) => status === "waiting");
  const open = interrupts.filter((interrupt) => !answerTo(interrupt, answers).decision);
  const some = open.length < interrupts.length;
  const asks = interrupts.some(isQuestion);

  const isAsked = (id: string) => interrupts.some(({ toolCallId }) => toolCallId === id);
  const asking = messages
    .filter((it) => it.role === "assistant")
    .filter((it) => it.toolCalls?.some(({ id }) => isAsked(id)));
  const calls = asking.flatMap(({ toolCalls }) => toolCalls ?? []);
  const askersOf = ({ toolCallId }: Interrupt) =>
    subagentsOf(asking.find(({ toolCalls }) => toolCalls?.some(({ id }) => id === toolCallId)));
  const begun = new Set(interrupts.map((interrupt) => askersOf(interrupt)[0]?.id));
  const finished = new Set(messages.map((message) => message.role === "tool" && message.toolCallId));
  const behind = calls.filter(({ id }) => !isAsked(id) && !finished.has(id) && !begun.has(id)).length;

  const decide = (which: Interrupt[], decision: (answer: Answer) => Decision) => {
    for (const interrupt of which)
      change(conversation, interrupt, { decision: decision(answerTo(interrupt, answers)), form: undefined });
    sendIfAllDecided(conversation);
  };

  return (
    <div className="approvals">
      {interrupts.map((interrupt, index) => {
        const kind = isQuestion(interrupt) ? t.question : t.needsApproval;
        const askers = askersOf(interrupt).map(({ name }) => named(t.agentNames, name));
        const title = askers.length ? `${kind} · ${t.fromAgent(askers.join(" › "))}` : kind;
        const shared = {
          heading: interrupts.length > 1 ? `${title} · ${t.place(index + 1, interrupts.length)}` : title,
          answer: answerTo(interrupt, answers),
          onChange: (changes: Answer) => change(conversation, interrupt, changes),
          onDecide: (decision: Decision) => decide([interrupt], () => decision),
        };
        if (isQuestion(interrupt)) return <Question key={interrupt.id} interrupt={interrupt} {...shared} />;
        const call = calls.find(({ id }) => id === interrupt.toolCallId);
        return <Approval key={interrupt.id} asked={askedIn(interrupt, call)} {...shared} />;
      })}
      {behind > 0 && (
        <p className="all faint">{asks ? t.waitingBehindQuestion(behind) : t.waitingBehind(behind)}</p>
      )}
      {asks && interrupts.length > 1 && open.length > 0 && <p className="all faint">{t.answerAll}</p>}
      {!open.length && waiting && (
        <div className="row all">
          <p className="grow">{t.decisionsUnsent}</p>
          <button type="button" className="button primary" onClick={() => sendIfAllDecided(conversation)}>
            {t.sendDecisions}
          </button>
        </div>
      )}
      {!asks && interrupts.length > 1 && open.length > 0 && (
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
