"use client";

/** A Sureloop thread as assistant-ui's runtime. */

import {
  AssistantRuntimeProvider,
  ExportedMessageRepository,
  type FeedbackAdapter,
  type ThreadHistoryAdapter,
} from "@assistant-ui/react";
import {
  type AgUiAssistantRuntime,
  fromAgUiMessages,
  toAgUiMessages,
  type UseAgUiRuntimeOptions,
  useAgUiRuntime,
} from "@assistant-ui/react-ag-ui";
import { type ReactNode, useEffect, useLayoutEffect, useState } from "react";
import { type History, SureloopAgent, type SureloopAgentConfig } from "../agent.js";
import { follow, type View } from "../follow.js";
import { useAccess } from "../use-access.js";
import { AssistantUiAgent, forViews } from "./agent.js";
import { holdsQuestion } from "./questions.js";

export { type SureloopQuestions, useSureloopQuestions } from "./questions.js";

export interface SureloopRuntimeProviderProps extends SureloopAgentConfig {
  threadId: string;
  /** For `useAgUiRuntime`. */
  options?: Omit<UseAgUiRuntimeOptions, "agent">;
  children?: ReactNode;
}

/** Stands in for `AssistantRuntimeProvider`. Another `threadId` or `agent` begins afresh. */
export function SureloopRuntimeProvider(props: SureloopRuntimeProviderProps): ReactNode {
  return <OneThread key={JSON.stringify([props.baseUrl, props.agent, props.threadId])} {...props} />;
}

function OneThread({ options, children, ...config }: SureloopRuntimeProviderProps) {
  const access = useAccess(config);
  const [agent] = useState(() => new AssistantUiAgent({ ...config, ...access, headers: undefined }));
  const [{ history, feedback }] = useState(() => adaptersOf(agent, options));
  const [showThinking] = useState(options?.showThinking);
  const [waiting, setWaiting] = useState(false);
  const runtime = useAgUiRuntime({
    ...options,
    agent,
    adapters: { feedback, ...options?.adapters, history },
    // assistant-ui throws on a message that is sent while an approval or a question waits.
    isSendDisabled: waiting || options?.isSendDisabled,
  });

  useLayoutEffect(() => {
    agent.unmounted = false;
    return () => {
      agent.unmounted = true;
    };
  }, [agent]);

  useEffect(() => {
    const follower = follow(
      (threadId) => new SureloopAgent({ ...access, threadId }),
      viewOf(runtime, agent, showThinking),
    );
    const failures = agent.subscribe({ onRunFailed: follower.checkSoon });
    const unsubscribe = runtime.thread.subscribe(() =>
      setWaiting(runtime.unstable_getPendingInterrupts().length > 0),
    );
    return () => {
      follower.stop();
      failures.unsubscribe();
      unsubscribe();
    };
  }, [access, agent, runtime, showThinking]);

  return <AssistantRuntimeProvider runtime={runtime}>{children}</AssistantRuntimeProvider>;
}

function adaptersOf(agent: AssistantUiAgent, options: SureloopRuntimeProviderProps["options"]) {
  const history: ThreadHistoryAdapter = {
    async load() {
      const page = (await agent.load(() => true)) as History;
      return { ...repositoryOf(page, options?.showThinking), state: stateOf(page) };
    },
    // The gateway stores each message as it runs.
    async append() {},
  };
  const feedback: FeedbackAdapter = {
    submit({ message, type }) {
      const rating = type === "positive" ? "up" : "down";
      agent.threads.feedback(agent.threadId, message.id, { rating }).catch(options?.onError ?? console.error);
    },
  };
  return { history, feedback };
}

function viewOf(runtime: AgUiAssistantRuntime, agent: AssistantUiAgent, showThinking?: boolean): View {
  const { thread } = runtime;
  const shown = () => {
    const { isRunning, isLoading, messages } = thread.getState();
    if (isRunning || isLoading || agent.isRunning) return null;
    const last = messages.at(-1);
    // With no question beside it, an approval can be answered only if it is on the call that it is about.
    const parts = last?.status?.type === "requires-action" ? last.content : [];
    const waiting = runtime.unstable_getPendingInterrupts();
    const interruptIds = holdsQuestion(waiting)
      ? waiting.map(({ id }) => id)
      : parts.flatMap((part) => (part.type === "tool-call" && part.approval?.id) || []);
    return { messages: toAgUiMessages(messages) as History["messages"], interruptIds };
  };
  const refresh = async () => {
    const lastId = shown()?.messages.at(-1)?.id;
    const page = await agent.load(() => shown() !== null && shown()?.messages.at(-1)?.id === lastId);
    if (!page) return;
    const repository = repositoryOf(page, showThinking);
    // This also tells assistant-ui that the calls to come are past ones, which it must not run.
    thread.importExternalState(stateOf(page) ?? thread.getState().state);
    thread.import(repository);
    if (page.status !== "running") return;
    agent.attachesNext = true;
    thread.resumeRun({ parentId: repository.messages.at(-1)?.message.id ?? null });
  };
  return { threadId: () => agent.threadId, shown, refresh, clear: refresh };
}

function stateOf({ state }: History) {
  return Object.keys(state).length ? (state as Record<string, never>) : undefined;
}

function repositoryOf({ messages, interrupts, status }: History, showThinking?: boolean) {
  // Attaching brings the running turn from its start.
  const end = status === "running" ? messages.findLastIndex(({ role }) => role === "user") + 1 : undefined;
  const marked = forViews(messages.slice(0, end)).map((message) => {
    const calls = message.role === "assistant" ? (message.toolCalls ?? []) : [];
    const own = interrupts.filter(({ toolCallId }) => calls.some(({ id }) => id === toolCallId));
    if (!own.length) return message;
    return { ...message, metadata: { ...message.metadata, custom: { agui: { interrupts: own } } } };
  });
  return ExportedMessageRepository.fromArray(fromAgUiMessages(marked, { showThinking }));
}
