import type { Message } from "@ag-ui/client";
import { nestSubagents, subagentsOf } from "@sureloop/client";
import { ArrowDown, Check, ChevronRight, Scissors } from "lucide-react";
import { Fragment, useDeferredValue, useEffect } from "react";
import { useStore } from "zustand";
import { Approvals } from "../approvals/Approvals";
import { SendContext } from "../cards/CardActions";
import { Citations } from "../documents/Citations";
import { useSession } from "../session";
import { IconButton, Mark } from "../shell/controls";
import { named, useWords } from "../words";
import { Answer } from "./Answer";
import { Calls, type Thread } from "./Calls";
import type { Conversation } from "./conversation";
import { FromStaff } from "./FromStaff";
import { HoldPlace } from "./HoldPlace";
import { isSteer } from "./steering";
import { TurnActions } from "./TurnActions";
import type { ThreadState } from "./thread-state";
import { Bubble, Editable, Origin, Prompted, Unsent } from "./UserMessage";
import { useStickToEnd } from "./use-stick-to-end";

export function Transcript({ conversation }: { conversation: Conversation }) {
  const t = useWords();
  // Tokens may come faster than they can be drawn, and typing must stay quick.
  const state = useDeferredValue(useStore(conversation.store));
  const { interrupts, status, outbox } = state;
  const replaced = state.messages.findIndex(({ id }) =>
    outbox.some((item) => item.replaces === id && !item.refusal),
  );
  const all = replaced < 0 ? state.messages : state.messages.slice(0, replaced);
  const results = new Map(all.flatMap((m) => (m.role === "tool" ? [[m.toolCallId, m] as const] : [])));
  const subagents = nestSubagents(all, Object.values(state.working));
  const thread = { conversation, state, results, subagents };
  // A sub-agent's call stands by itself only if the call that began it is on an earlier page.
  const calls = new Set(
    all.flatMap((m) => (m.role === "assistant" && m.toolCalls?.map(({ id }) => id)) || []),
  );
  const messages = all.filter((m) => !calls.has(subagentsOf(m)[0]?.id ?? ""));
  const opensTurn = (index: number) => {
    const { role, metadata } = messages[index] ?? {};
    return (
      role === "user" || Boolean(metadata?.origin && metadata.runId !== messages[index - 1]?.metadata?.runId)
    );
  };
  // Their reply, or the notice that they have left. Anything after it in that turn is the agent's.
  const byStaff = (index: number) => opensTurn(index) && messages[index]?.metadata?.origin === "staff";
  const endsTurn = (index: number) => opensTurn(index + 1) && !isSteer(messages, index + 1);
  const turnBefore = (end: number) => {
    let start = end;
    while (start > 0 && messages[start - 1]?.role !== "user" && (start === end || !opensTurn(start))) start--;
    return messages.slice(start, end);
  };
  const { scroller, content, away, toEnd } = useStickToEnd();
  const shown = new Set(messages.map(({ id }) => id));
  const unsent = outbox.filter(({ message }) => !shown.has(message.id));
  const running = status === "running";
  const ending = status && !running && status !== "waiting" && status !== "with_staff" ? status : undefined;

  useEffect(() => {
    if (outbox.length) toEnd();
  }, [outbox.length, toEnd]);

  return (
    <div className="transcript">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <section className="scroller" ref={scroller} aria-label={t.conversation} tabIndex={0}>
        <div className="messages column" ref={content}>
          <SendContext value={conversation}>
            {state.cursor && (
              <button
                type="button"
                className="button quiet earlier"
                onClick={() => {
                  // The button moves out of view, or goes.
                  scroller.current?.focus({ preventScroll: true });
                  conversation.showEarlier();
                }}
              >
                {t.showEarlier}
              </button>
            )}
            {messages.map((message, index) => (
              <Fragment key={message.id}>
                {message.role !== "user" && opensTurn(index) && !byStaff(index) && (
                  <Origin name={message.metadata?.origin} />
                )}
                <Entry message={message} thread={thread} />
                {message.role !== "user" &&
                  !byStaff(index) &&
                  (endsTurn(index) || (!messages[index + 1] && ending)) && (
                    <TurnActions
                      conversation={conversation}
                      turn={turnBefore(index + 1)}
                      ending={messages[index + 1] ? undefined : ending}
                    />
                  )}
              </Fragment>
            ))}
            {interrupts.length > 0 && (
              <Approvals
                key={interrupts.map(({ id }) => id).join()}
                conversation={conversation}
                state={state}
              />
            )}
            {running && !state.withStaff && (state.streaming || !unsent.length) && (
              <Activity conversation={conversation} state={state} />
            )}
            {ending && messages.at(-1)?.role === "user" && (
              <TurnActions conversation={conversation} turn={[]} ending={ending} />
            )}
            {state.queued.map((message) => {
              const Said = message.metadata?.origin ? Prompted : Bubble;
              const note = running ? t.queued : t.queuedBehindApproval;
              return !shown.has(message.id) && <Said key={message.id} message={message} note={note} />;
            })}
            {unsent.map((item) => (
              <Unsent key={item.runId} item={item} conversation={conversation} />
            ))}
          </SendContext>
        </div>
      </section>
      <HoldPlace scroller={scroller} oldest={messages[0]?.id} />
      {away && (
        <IconButton label={t.toLatest} className="to-latest" onClick={toEnd}>
          <ArrowDown />
        </IconButton>
      )}
    </div>
  );
}

function Entry({ message, thread }: { message: Message; thread: Thread }) {
  const { conversation, state } = thread;
  const t = useWords();
  if (message.role === "user" && message.metadata?.origin) return <Prompted message={message} />;
  if (message.role === "user") return <Editable conversation={conversation} message={message} />;
  if (message.role === "reasoning") {
    return (
      <details className="step reasoning">
        <summary>
          {t.reasoning}
          <ChevronRight className="chevron" />
        </summary>
        <p className="step-body">{message.content}</p>
      </details>
    );
  }
  if (message.role !== "assistant") return null;
  if (message.name === "staff") return <FromStaff message={message} />;
  return (
    <>
      {message.content && <Answer text={message.content} />}
      {message.metadata?.citations && (
        <Citations citations={message.metadata.citations} messages={state.messages} />
      )}
      {message.metadata?.cutShort && (
        <p className="cut-short">
          <Scissors />
          {t.cutShort}
        </p>
      )}
      <Calls calls={message.toolCalls ?? []} thread={thread} />
    </>
  );
}

function Activity({ conversation, state }: { conversation: Conversation; state: ThreadState }) {
  const t = useWords();
  const planned = useSession(
    ({ agents }) => agents.find(({ name }) => name === conversation.agentName)?.stages,
  );
  const current = state.stages.at(-1);
  const stages = current && planned?.includes(current) ? planned : state.stages;
  return (
    <div className="activity">
      <Mark busy />
      {current && !state.stopping ? (
        <ol aria-label={t.stages}>
          {[...new Set(stages)].map((name, index) => (
            <li key={name} aria-current={name === current ? "step" : undefined}>
              {index < stages.indexOf(current) && <Check />}
              {named(t.stageNames, name)}
            </li>
          ))}
        </ol>
      ) : (
        <span>{state.stopping ? t.stopping : t.working}</span>
      )}
    </div>
  );
}
