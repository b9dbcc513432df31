/** One thread, kept equal to the server's. A stream only previews what the next read of history confirms. */

import {
  type AgentSubscriber,
  type Message,
  type ResumeEntry,
  randomUUID,
  type UserMessage,
} from "@ag-ui/client";
import { type History, Problem, SureloopAgent } from "@sureloop/client";
import { createStore, type StoreApi } from "zustand";
import { access, hasStatus, threads, useAccess } from "../api";
import { decidedSoFar } from "../approvals/answers";
import { claim, newChatId } from "../router";
import { refreshOffer, useSession } from "../session";
import { inBrowser, lasting } from "../storage";
import { explain } from "../words";
import { type Steer, steersIn, withSteers } from "./steering";
import {
  draftKey,
  emptyThread,
  type Outgoing,
  save,
  type ThreadState,
  withNewest,
  withOlder,
  withPage,
} from "./thread-state";

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

export class Conversation {
  readonly store: StoreApi<ThreadState>;
  /** Runs that this tab has yet to start. They and reads of history take turns. */
  private readonly errands: (() => Promise<void>)[] = [];
  private working = false;
  private stale = false;
  private watched = false;
  private stream?: SureloopAgent;
  private readonly stopSaving: () => void;

  constructor(readonly id: string) {
    this.store = createStore(() => emptyThread(id));
    this.stopSaving = this.store.subscribe((now, before) => save(id, now, before));
    // Left by a reload. The run's id is the same, so none can be stored twice.
    for (const item of this.state.outbox) if (!item.refusal) this.errands.push(() => this.enqueue(item));
  }

  get state(): ThreadState {
    return this.store.getState();
  }

  get agentName(): string {
    const names = useSession.getState().agents.map(({ name }) => name);
    const preferred = [this.state.agent, inBrowser.get<string>("agent"), "assistant", names[0]];
    return preferred.find((name) => name && names.includes(name)) ?? "assistant";
  }

  /** Follows the thread until the returned function is called. */
  watch(): () => void {
    this.watched = true;
    this.refresh();
    return () => {
      this.watched = false;
      // A browser has few connections to spare. The run goes on without ours.
      if (this.state.streaming) this.stream?.detachActiveRun();
    };
  }

  sync(): void {
    this.stale = true;
    this.work();
  }

  /** Reads its title too, which need not wait for a run that is being followed. */
  refresh(saidToBeDeleted = false): void {
    if (this.id === newChatId()) return;
    this.describe(saidToBeDeleted).catch(() => {});
    this.sync();
  }

  /** For a thread that is gone. */
  close(): void {
    this.stopSaving();
    this.errands.length = 0;
    for (const { request } of this.state.uploads) request.abort();
  }

  send(content: UserMessage["content"], replaces?: string): void {
    this.claim();
    this.post({ id: randomUUID(), role: "user", content }, replaces);
  }

  /** Gives a new chat its own address and agent, and files its draft under that address. */
  claim(): void {
    if (this.id !== newChatId()) return;
    lasting.set(draftKey(this.id), undefined);
    claim(this.id);
    this.set({ agent: this.agentName, draft: { ...this.state.draft } });
  }

  resend(item: Outgoing): void {
    this.discard(item);
    this.post(item.message, item.replaces);
  }

  discard({ runId }: Outgoing): void {
    this.set({ outbox: this.state.outbox.filter((item) => item.runId !== runId) });
  }

  decide(resume: ResumeEntry[]): void {
    this.start(() => this.follow((agent, watcher) => agent.runAgent({ resume, ...this.props() }, watcher)));
  }

  answerAgain(): void {
    const { messages, status } = this.state;
    if (status === "running") return;
    const last = messages.at(-1);
    this.start(async () => {
      await this.follow((agent, watcher) => agent.regenerate(this.props(), watcher));
      // An agent with stages or a `finish` rule would have to repeat its calls, so the server only replays.
      const stands = last?.role === "assistant" && this.state.messages.at(-1)?.id === last.id;
      if (stands && this.watched && !this.errands.length) this.set({ note: "answerStands" });
    });
  }

  async stop(): Promise<void> {
    this.set({ stopping: true });
    try {
      await (this.stream ?? this.client()).cancel();
    } catch (error) {
      this.set({ stopping: false, error: explain(error) });
    }
  }

  async showEarlier(): Promise<void> {
    try {
      const known = this.state.messages.length;
      // A snapshot may already have brought the next few pages.
      while (this.state.cursor && this.state.messages.length === known) {
        const page = await this.client().history(this.state.cursor);
        this.set(withOlder(this.state, page));
      }
    } catch (error) {
      this.set({ error: explain(error) });
    }
  }

  set(changes: Partial<ThreadState>): void {
    this.store.setState(changes);
  }

  private props(replaces?: string) {
    return { forwardedProps: { ...useSession.getState().region, replaces } };
  }

  private client(agent = this.agentName): SureloopAgent {
    return new SureloopAgent({
      ...access,
      agent,
      threadId: this.id,
      patienceSeconds: Number.POSITIVE_INFINITY,
      onConnection: (connected) => this.set({ connected }),
    });
  }

  private post(message: UserMessage, replaces?: string): void {
    const item: Outgoing = { message, runId: randomUUID(), agent: this.agentName, replaces };
    const resume = replaces ? [] : decidedSoFar(this);
    if (resume.length) item.resume = resume;
    const isFree = this.state.status !== "running" && !this.state.queued.length;
    this.set({ outbox: [...this.state.outbox, item] });
    if (isFree) this.start(() => this.ask(item));
    else if (this.state.streaming && this.state.connected && !this.errands.length) this.enqueue(item);
    // Behind a message that is not yet stored, so that they keep their order.
    else {
      this.errands.push(() => this.enqueue(item));
      if (this.state.streaming) this.stream?.detachActiveRun();
      this.work();
    }
  }

  private start(errand: () => Promise<void>): void {
    this.set({ status: "running", interrupts: [], stages: [], error: null, note: null });
    this.errands.push(errand);
    this.work();
  }

  private async work(): Promise<void> {
    if (this.working) return;
    this.working = true;
    while (!useAccess.getState().refusal && (this.errands.length || (this.stale && this.watched))) {
      const errand = this.errands.shift();
      this.stale = Boolean(errand);
      try {
        await (errand ? errand() : this.read());
      } catch (error) {
        if (hasStatus(error, 401)) break;
        if (error instanceof Problem && error.status < 500) this.set({ loaded: true, error: explain(error) });
        else {
          this.set({ connected: false });
          this.stale = true;
          await pause(1500);
        }
      }
    }
    this.working = false;
  }

  private async read(): Promise<void> {
    const page: History = await this.client().history();
    if (page.status && !this.state.summary) await this.describe();
    // What the user did meanwhile is newer than this page.
    if (this.errands.length) return;
    this.set(withPage(this.state, page));
    if (page.status === "running" && this.watched) {
      await Promise.all([this.follow((agent, watcher) => agent.connectAgent({}, watcher)), pause(200)]);
      this.stale = true;
    }
  }

  private async describe(saidToBeDeleted = false): Promise<void> {
    const existed = saidToBeDeleted || this.state.summary;
    try {
      const summary = await threads.get(this.id);
      if (summary.updatedAt < (this.state.summary?.updatedAt ?? "")) return;
      this.set({ summary, agent: this.state.agent ?? summary.agent });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      if (existed) this.set({ deleted: true });
    }
  }

  private async ask(item: Outgoing): Promise<void> {
    const unsent = () => this.state.outbox.some(({ runId }) => runId === item.runId);
    const run = (agent: SureloopAgent, watcher: AgentSubscriber) => {
      agent.subscribe({
        onRunStartedEvent: () => {
          this.set({ messages: withNewest(this.state.messages, agent.messages) });
          this.discard(item);
        },
        onRunErrorEvent: ({ event }) => {
          if (unsent()) this.refuse(item, new Problem(409, event.code ?? "", event.message));
        },
      });
      const { message, runId, resume, replaces } = item;
      const parameters = { runId, resume, ...this.props(replaces) };
      if (replaces && agent.messages.some(({ id }) => id === replaces))
        return agent.edit(replaces, message.content, parameters, watcher);
      agent.addMessage(message);
      return agent.runAgent(parameters, watcher);
    };
    try {
      await this.follow(run, item.agent);
    } catch (error) {
      if (!unsent()) throw error;
      this.refuse(item, error);
    }
  }

  private async enqueue(item: Outgoing): Promise<void> {
    // The kit's `enqueue` takes no decisions.
    if (item.resume) return this.ask(item);
    try {
      await this.client(item.agent).enqueue(item.message, {
        runId: item.runId,
        ...this.props(item.replaces),
      });
      this.set({ queued: [...this.state.queued, item.message] });
      this.discard(item);
      this.sync();
    } catch (error) {
      this.refuse(item, error);
    }
  }

  private refuse(item: Outgoing, error: unknown): void {
    // It goes as it is, once its user has signed in again.
    if (hasStatus(error, 401)) {
      this.errands.unshift(() => this.enqueue(item));
      return;
    }
    // Its agent may be gone.
    refreshOffer();
    const refusal = explain(error);
    this.set({
      outbox: this.state.outbox.map((kept) => (kept.runId === item.runId ? { ...kept, refusal } : kept)),
    });
  }

  private async follow(
    run: (agent: SureloopAgent, watcher: AgentSubscriber) => Promise<unknown>,
    agentName?: string,
  ): Promise<void> {
    const stream = this.client(agentName);
    stream.messages = [...this.state.messages];
    this.stream = stream;
    // What history will say of each message, if the platform opened this run.
    let opened: { origin: string; runId: string } | undefined;
    const marked = (message: Readonly<Message>) =>
      opened && !message.metadata?.runId
        ? { ...message, metadata: { ...message.metadata, ...opened } }
        : message;
    let steers: Steer[] = [];
    let streamed: readonly Message[] = [];
    let followed = "";
    const draw = () => this.show(withSteers(streamed.map(marked), steers));
    // A message that waits may have joined this run, just before the reply that now begins.
    const findSteers = async () => {
      const { queued, messages } = this.state;
      if (!steers.length && queued.every(({ id }) => messages.some((it) => it.id === id))) return;
      const page = await stream.history().catch(() => null);
      if (!page || this.stream !== stream) return;
      steers = steersIn(page.messages, followed);
      draw();
    };
    const dismiss = ({ event }: { event: { subagentRunId: string } }) => {
      const { [event.subagentRunId]: _, ...working } = this.state.working;
      this.set({ working });
    };
    try {
      await run(stream, {
        onRunStartedEvent: ({ event: { runId, metadata } }) => {
          opened = metadata?.origin && { origin: metadata.origin, runId };
          followed = runId;
          steers = steersIn(this.state.messages, runId);
          this.set({ streaming: true, stages: [], working: {}, connected: true });
          if (!this.watched || this.errands.length) stream.detachActiveRun();
        },
        onMessagesChanged: ({ messages }) => {
          streamed = messages as readonly Message[];
          draw();
        },
        onReasoningStartEvent: () => void findSteers(),
        onTextMessageStartEvent: () => void findSteers(),
        onStepStartedEvent: ({ event }) => this.set({ stages: [...this.state.stages, event.stepName] }),
        onSubagentStartedEvent: ({ event: { subagentRunId: id, name, parentSubagentRunId = "" } }) => {
          const { working } = this.state;
          this.set({
            working: { ...working, [id]: [...(working[parentSubagentRunId] ?? []), { id, name }] },
          });
        },
        onSubagentFinishedEvent: dismiss,
        onSubagentErrorEvent: dismiss,
        onCustomEvent: ({ event: { name, value } }) => {
          if (name === "tool_progress")
            this.set({ progress: { ...this.state.progress, [value.toolCallId]: value } });
        },
      });
    } finally {
      this.stream = undefined;
      this.set({ streaming: false, stopping: false });
    }
  }

  private show(messages: readonly Readonly<Message>[]): void {
    // The gateway empties the stock client's list with this id, just before it sends the real one.
    if (messages.some(({ id }) => id === "clearing")) return;
    this.set({ messages: withNewest(this.state.messages, messages as Message[]) });
  }
}
