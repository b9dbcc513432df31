/** A reply's calls, each with what its sub-agent is doing or has asked. */

import type { ToolCall as Call, ToolMessage } from "@ag-ui/client";
import { readFailure, type SubagentTree } from "@sureloop/client";
import { ArrowRightLeft, Bot, LoaderCircle } from "lucide-react";
import { Fragment } from "react";
import { Answered, exchangeIn } from "../approvals/Question";
import { named, useWords } from "../words";
import type { Conversation } from "./conversation";
import { PendingCall } from "./PendingCall";
import { fateOf } from "./pending";
import { ToolCall } from "./ToolCall";
import type { ThreadState } from "./thread-state";

export const TRANSFER = "transfer_to_";

export interface Thread {
  conversation: Conversation;
  state: ThreadState;
  results: Map<string, ToolMessage>;
  subagents: Map<string, SubagentTree>;
}

export function Calls({ calls, thread }: { calls: Call[]; thread: Thread }) {
  return calls.map((call) => {
    const subagent = thread.subagents.get(call.id);
    return (
      <Fragment key={call.id}>
        <OneCall call={call} thread={thread} />
        {subagent && <Work subagent={subagent} thread={thread} />}
      </Fragment>
    );
  });
}

function OneCall({ call, thread }: { call: Call; thread: Thread }) {
  const { conversation, state, results } = thread;
  const t = useWords();
  const { name, arguments: args } = call.function;
  if (state.interrupts.some(({ toolCallId }) => toolCallId === call.id)) return null;
  const result = results.get(call.id);
  const fate = result && fateOf(result, results, state);
  if (fate) return <PendingCall conversation={conversation} name={name} args={args} fate={fate} />;
  const asked = name === "ask_user" && result && exchangeIn(args, result);
  if (asked) return <Answered exchanges={[asked]} />;
  if (name.startsWith(TRANSFER) && result && !readFailure(result.content))
    return (
      <p className="origin">
        <ArrowRightLeft />
        {t.passedTo(named(t.agentNames, name.slice(TRANSFER.length)))}
      </p>
    );
  return (
    <>
      {result?.metadata?.answers && <Answered exchanges={result.metadata.answers} />}
      <ToolCall
        name={name}
        args={args}
        result={result}
        progress={state.progress[call.id]}
        running={state.status === "running"}
      />
    </>
  );
}

function Work({ subagent, thread }: { subagent: SubagentTree; thread: Thread }) {
  const t = useWords();
  const { interrupts, working } = thread.state;
  const shown = subagent.parts.filter(({ id }) => interrupts.every(({ toolCallId }) => toolCallId !== id));
  if (!shown.length) return null;
  return (
    <fieldset className="subagent-work" aria-label={named(t.agentNames, subagent.name)}>
      {shown.map((part) =>
        "parts" in part ? (
          <Fragment key={part.id}>
            <p className="subagent-name">
              {working[part.id] ? <LoaderCircle className="spin" /> : <Bot />}
              {named(t.agentNames, part.name)}
            </p>
            <Work subagent={part} thread={thread} />
          </Fragment>
        ) : (
          <OneCall key={part.id} call={part} thread={thread} />
        ),
      )}
    </fieldset>
  );
}
