import {
  type AgentSubscriber,
  enforceOutgoingInput,
  HttpAgent,
  type HttpAgentConfig,
  type Interrupt,
  type Message,
  type RunAgentInput,
  type RunAgentParameters,
  type RunAgentResult,
  randomUUID,
  runHttpRequest,
  transformHttpEventStream,
  type UserMessage,
} from "@ag-ui/client";
import { Approvals, callIdOf, type PendingCall, readPending } from "./approvals.js";
import { follow } from "./follow.js";
import { Gateway, type GatewayConfig, Problem } from "./gateway.js";
import { isThrowaway, outgoing } from "./outgoing.js";
import { type Patience, Retrier } from "./retry.js";
import { type Rewind, runFrom, toEdit, toRegenerate } from "./rewind.js";
import { type Connect, unbroken } from "./stream.js";
import { type ThreadStatus, Threads, type WatchOptions } from "./threads.js";

export interface SureloopAgentConfig extends Omit<HttpAgentConfig, "url">, GatewayConfig, Patience {
  /** Default `assistant`. */
  agent?: string;
}

export interface History {
  messages: Message[];
  /** Null for a thread that does not exist yet. */
  status: ThreadStatus | null;
  interrupts: Interrupt[];
  pending: PendingCall[];
  /** What tools have shared. */
  state: Record<string, unknown>;
  nextCursor: string | null;
}

type Events = ReturnType<HttpAgent["run"]>;

/** Two snapshots with only this message empty a stock client's list, just before the real one. */
export const CLEARING = "clearing";

function nameOf(callId: string, messages: readonly Readonly<Message>[]): string {
  const calls = messages.flatMap((message) => (message.role === "assistant" && message.toolCalls) || []);
  return calls.find(({ id }) => id === callId)?.function.name ?? "";
}

/** An `HttpAgent` that can cancel and attach, survives a dropped connection, and sends only new messages. */
export class SureloopAgent extends HttpAgent {
  /** The calls that have outlived their turn, and have not settled. */
  pending: readonly PendingCall[] = [];
  // Not `#private`: the stock `clone` makes its copy without calling a constructor.
  private gateway: Gateway;
  private config: SureloopAgentConfig;
  private runPath: string;
  private ownRun?: { id: string; throwaway: boolean; settled: Promise<void>; settle: () => void };
  private noted?: { threadId: string; messages: readonly Message[] };

  constructor(config: SureloopAgentConfig = {}) {
    const gateway = new Gateway({ ...config, headers: undefined });
    const runPath = `/v1/agents/${encodeURIComponent(config.agent ?? "assistant")}/run`;
    super({ ...config, url: gateway.baseUrl + runPath });
    this.gateway = gateway;
    this.config = config;
    this.runPath = runPath;
  }

  /** The user's threads, with this agent's address and token. */
  get threads(): Threads {
    return new Threads({ ...this.config, headers: this.headers });
  }

  /** The user's inbox, likewise. */
  get approvals(): Approvals {
    return new Approvals({ ...this.config, headers: this.headers });
  }

  /** A page of the thread: the newest, or the one that an earlier page's `nextCursor` names. */
  async history(cursor?: string, limit?: number): Promise<History> {
    const query = String(
      new URLSearchParams({ ...(cursor && { cursor }), ...(limit && { limit: `${limit}` }) }),
    );
    const response = await this.onThread(`/history${query && `?${query}`}`);
    const empty = { messages: [], status: null, interrupts: [], pending: [], state: {}, nextCursor: null };
    return { ...empty, ...(await response?.json()) };
  }

  /** After a page loads: takes the messages, state and pending approvals, and follows a run that is going on. */
  async restore(): Promise<void> {
    const page = await this.history();
    this.take(page);
    if (page.status === "running") await this.connectAgent();
  }

  /**
   * Keeps this agent equal to its thread until the returned function is called, so that a run which began
   * elsewhere, or which the platform opened, appears as it runs. Subscribers hear of each change.
   */
  watch({ onError }: Pick<WatchOptions, "onError"> = {}): () => void {
    const shown = () =>
      this.isRunning
        ? null
        : { messages: this.messages, interruptIds: this.pendingInterrupts.map(({ id }) => id) };
    const refresh = async () => {
      const [threadId, last] = [this.threadId, this.messages.at(-1)];
      const page = await this.history();
      // What the user did meanwhile is newer than this page.
      if (this.isRunning || threadId !== this.threadId || last !== this.messages.at(-1)) return;
      this.take(page);
      if (page.status === "running") await this.connectAgent();
    };
    const onPage = ({ pending }: History) => {
      if (JSON.stringify(pending) === JSON.stringify(this.pending)) return;
      this.pending = pending;
      this.setMessages(this.messages);
    };
    const view = { threadId: () => this.threadId, shown, refresh, clear: refresh, onPage, onError };
    return follow((threadId) => new SureloopAgent({ ...this.config, headers: this.headers, threadId }), view)
      .stop;
  }

  /** Replaces a message of the user's and all after it, and follows the new answer. Nothing is undone. */
  async edit(
    messageId: string,
    content: UserMessage["content"],
    parameters?: RunAgentParameters,
    subscriber?: AgentSubscriber,
  ): Promise<RunAgentResult> {
    return this.rewind(toEdit(this.messages, messageId, content), parameters, subscriber);
  }

  /**
   * Asks for another answer, in the latest turn or in that of `messageId`. The latest keeps its calls and
   * their results. An earlier one is asked anew, as if it had been edited.
   */
  async regenerate(
    { messageId, ...parameters }: RunAgentParameters & { messageId?: string } = {},
    subscriber?: AgentSubscriber,
  ): Promise<RunAgentResult> {
    return this.rewind(toRegenerate(this.messages, messageId), parameters, subscriber);
  }

  /** Hands over a message without following its run, as while another is being answered. */
  async enqueue(
    message: UserMessage,
    { runId = randomUUID(), forwardedProps = {} }: Pick<RunAgentParameters, "runId" | "forwardedProps"> = {},
  ): Promise<void> {
    const input = { threadId: this.threadId, runId, messages: [message], forwardedProps };
    const headers = { ...this.headers, "Content-Type": "application/json", Prefer: "respond-async" };
    const init = { method: "POST", headers, body: JSON.stringify(input) };
    await new Retrier(this.config).insist(() => this.gateway.request(this.runPath, init));
  }

  /**
   * Stops the run and its tools on the server, and says whether there was one. An open stream goes on to its
   * `cancelled` ending.
   */
  async cancel(runId?: string): Promise<boolean> {
    const run = this.isRunning ? this.ownRun : undefined;
    const id = runId ?? run?.id;
    const path = `/cancel${id ? `?runId=${encodeURIComponent(id)}` : ""}`;
    // A cancel that overtook its run would find nothing to stop.
    await run?.settled;
    const response = await new Retrier(this.config).insist(() => this.onThread(path, { method: "POST" }));
    return response?.status === 202;
  }

  /** What a UI kit's stop button calls. To leave a run going, use `detachActiveRun`. */
  override abortRun(): void {
    if (!this.isRunning) return;
    const connection = this.abortController;
    // The gateway cancels a throwaway run when its stream closes.
    if (this.ownRun?.throwaway) {
      connection.abort();
      return;
    }
    this.cancel()
      .catch((error) => console.warn("The run could not be cancelled, and may go on.", error))
      .finally(() => connection.abort());
  }

  override runAgent(...[parameters, subscriber]: Parameters<HttpAgent["runAgent"]>): Promise<RunAgentResult> {
    const runId = parameters?.runId || randomUUID();
    let settle = () => {};
    const settled = new Promise<void>((resolve) => {
      settle = resolve;
    });
    this.ownRun = { id: runId, throwaway: isThrowaway(parameters), settled, settle };
    return super.runAgent({ ...parameters, runId }, subscriber).finally(settle);
  }

  override run(input: RunAgentInput): Events {
    const run = this.ownRun;
    return this.events(() => {
      const fresh = outgoing(input, this.stored);
      const init = this.requestInit(enforceOutgoingInput(fresh, { maxEntries: this.maxEnforcedEntries }));
      return async (lastEventId, signal) => {
        if (lastEventId && isThrowaway(input)) {
          throw new Problem(410, "stream_cut", "The stream was cut, which ends a throwaway run.");
        }
        if (lastEventId) return this.attach(lastEventId, signal);
        // Sending it again is safe: a repeated `runId` starts nothing.
        const response = await this.gateway.request(this.runPath, { ...init, signal });
        run?.settle();
        return response;
      };
    });
  }

  protected override connect(): Events {
    this.ownRun = undefined;
    this.abortController = new AbortController();
    return this.events(() => (lastEventId, signal) => this.attach(lastEventId, signal));
  }

  override clone(): SureloopAgent {
    const { gateway, config, runPath, noted, pending } = this;
    return Object.assign(super.clone() as SureloopAgent, { gateway, config, runPath, noted, pending });
  }

  /** The gateway settles whatever a request leaves unanswered, so the stock client need not refuse it. */
  protected override onInitialize(input: RunAgentInput, subscribers: AgentSubscriber[]): Promise<void> {
    const pending = this.pendingInterrupts;
    this.pendingInterrupts = [];
    const initialized = super.onInitialize(input, subscribers);
    this.pendingInterrupts = pending;
    return initialized;
  }

  protected override apply(
    ...[input, events, subscribers, options]: Parameters<HttpAgent["apply"]>
  ): ReturnType<HttpAgent["apply"]> {
    const isOwn = this.ownRun !== undefined;
    const keeper: AgentSubscriber = {
      onRunStartedEvent: () => {
        // The stock client waits for RUN_FINISHED, which a failed or stopped run never brings.
        this.pendingInterrupts = [];
        if (isOwn) this.note(input.messages);
      },
      onMessagesSnapshotEvent: ({ event }) => {
        if (event.messages[0]?.id === CLEARING) return;
        this.note(event.messages);
        const settled = event.messages.map(
          (it) => it.role === "tool" && it.metadata?.settled && it.toolCallId,
        );
        this.pending = this.pending.filter(({ toolCallId }) => !settled.includes(toolCallId));
      },
      onToolCallResultEvent: ({ event: { toolCallId, content }, messages }) => {
        // Not when attaching, which may replay a call that has settled since.
        const pending = isOwn && readPending(content);
        if (!pending || callIdOf(pending.id) !== toolCallId) return;
        const others = this.pending.filter((it) => it.toolCallId !== toolCallId);
        this.pending = [
          ...others,
          { ...pending, toolCallId, tool: nameOf(toolCallId, messages), status: "waiting" },
        ];
      },
    };
    return super.apply(input, events, isThrowaway(input) ? subscribers : [keeper, ...subscribers], options);
  }

  /** Those of this agent's messages that the server was last known to have. */
  protected get stored(): readonly Message[] {
    return this.noted?.threadId === this.threadId ? this.noted.messages : [];
  }

  /** Makes a page of history this agent's copy of the thread. */
  protected take({ messages, interrupts, pending, state }: History): void {
    this.pending = pending;
    this.pendingInterrupts = interrupts;
    this.note(messages);
    this.setMessages(messages);
    if (Object.keys(state).length) this.setState(state);
  }

  private note(messages: readonly Message[]): void {
    this.noted = { threadId: this.threadId, messages: messages.map((message) => ({ ...message })) };
  }

  private rewind(to: Rewind, parameters?: RunAgentParameters, subscriber?: AgentSubscriber) {
    const forwardedProps = { ...parameters?.forwardedProps, ...to.forwardedProps };
    return runFrom(this, to, () => this.runAgent({ ...parameters, forwardedProps }, subscriber));
  }

  /** `prepare` runs inside the stream, so that its errors fail the run in the stock way. */
  private events(prepare: () => Connect): Events {
    const { signal } = this.abortController;
    const response = async () => unbroken(prepare(), this.config, signal);
    return transformHttpEventStream(runHttpRequest(response), this.debugLogger);
  }

  private async attach(lastEventId: string | undefined, signal: AbortSignal): Promise<Response | null> {
    const response = await this.onThread("/events", {
      signal,
      headers: lastEventId ? { "Last-Event-ID": lastEventId } : {},
    });
    if (lastEventId && !response) throw new Problem(404, "thread_not_found", "The thread was deleted.");
    return response;
  }

  /** Null if there is no such thread. */
  private async onThread(
    path: string,
    init: RequestInit & { headers?: Record<string, string> } = {},
  ): Promise<Response | null> {
    try {
      const headers = { ...this.headers, ...init.headers };
      const url = `/v1/threads/${encodeURIComponent(this.threadId)}${path}`;
      return await this.gateway.request(url, { ...init, headers });
    } catch (error) {
      if (error instanceof Problem && error.code === "thread_not_found") return null;
      throw error;
    }
  }
}
