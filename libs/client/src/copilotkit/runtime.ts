/**
 * A runner for CopilotKit's runtime. The stock one replays threads from its own memory, to anyone who knows
 * an id. This one keeps nothing, and asks the gateway with the caller's token.
 */

import { AsyncLocalStorage } from "node:async_hooks";
import {
  type AbstractAgent,
  type AgentSubscriber,
  type BaseEvent,
  EventType,
  type RunAgentInput,
} from "@ag-ui/client";
import { Observable } from "rxjs";
import { type GatewayConfig, Problem } from "../gateway.js";
import type { Patience } from "../retry.js";
import { CopilotKitAgent } from "./agent.js";

export interface SureloopRunnerConfig extends Pick<GatewayConfig, "headers" | "fetch">, Patience {
  baseUrl: string;
  /** The caller's token for the gateway. By default, the request's own bearer token. */
  token?: (request: Request) => string | undefined | Promise<string | undefined>;
}

type Handler = (request: Request) => Promise<Response>;

// The runtime tells a runner nothing of who asks it to stop a run, so each request's headers travel beside it.
const caller = new AsyncLocalStorage<Record<string, string>>();

function callersHeaders(): Record<string, string> {
  const headers = caller.getStore();
  if (!headers)
    throw new Error("The caller is unknown. Wrap the runtime's handler in `runner.serve(handler)`.");
  return headers;
}

class CallersAgent extends CopilotKitAgent {
  /** The runtime makes a copy for each request. */
  override clone(): CallersAgent {
    return Object.assign(super.clone() as CallersAgent, { headers: callersHeaders() });
  }
}

export class SureloopRunner {
  constructor(private readonly config: SureloopRunnerConfig) {}

  /** For the runtime's `agents`: the gateway's agent of that name. */
  agent(name = "assistant"): AbstractAgent {
    return new CallersAgent({ ...this.config, token: undefined, agent: name });
  }

  /** Wraps the runtime's handler, so that all it does for a request is done as that request's caller. */
  serve(handler: Handler): Handler {
    const { headers, token: tokenOf = bearerOf } = this.config;
    return async (request) => {
      const token = await tokenOf(request);
      const own = { ...headers, ...(token && { Authorization: `Bearer ${token}` }) };
      return caller.run(own, handler, request);
    };
  }

  run({ agent, input }: { agent: AbstractAgent; input: RunAgentInput }): Observable<BaseEvent> {
    return relayed(agent, (subscriber) => agent.runAgent(input, subscriber));
  }

  connect({ threadId }: { threadId: string }): Observable<BaseEvent> {
    const agent = this.on(threadId);
    return relayed(agent, (subscriber) => agent.connectAgent({}, subscriber));
  }

  async isRunning({ threadId }: { threadId: string }): Promise<boolean> {
    return (await this.on(threadId).history(undefined, 1)).status === "running";
  }

  async stop({ threadId, runId }: { threadId: string; runId?: string }): Promise<boolean> {
    const agent = this.on(threadId);
    // The page sends this beside the run's own request, and it may arrive first.
    for (let tries = runId ? 5 : 1; !(await agent.cancel(runId)); ) {
      if (--tries === 0) return false;
      await new Promise((resolve) => setTimeout(resolve, 400));
    }
    return true;
  }

  /** The runtime requires this where it has `identifyUser`. The gateway shows each caller only their own. */
  isThreadAccessible(): boolean {
    return true;
  }

  private on(threadId: string): CopilotKitAgent {
    return new CopilotKitAgent({ ...this.config, token: undefined, headers: callersHeaders(), threadId });
  }
}

function bearerOf(request: Request): string | undefined {
  return /^Bearer +(.+)$/i.exec(request.headers.get("Authorization") ?? "")?.[1];
}

/** A page that leaves closes only the stream. */
function relayed(agent: AbstractAgent, start: (subscriber: AgentSubscriber) => Promise<unknown>) {
  return new Observable<BaseEvent>((observer) => {
    start({
      onEvent({ event }) {
        observer.next(event);
        if (observer.closed) void agent.detachActiveRun();
      },
    }).then(
      () => observer.complete(),
      (error) => {
        // The runtime would hide the cause behind "Agent run failed".
        if (!(error instanceof Problem)) return observer.error(error);
        observer.next({ type: EventType.RUN_ERROR, code: error.code, message: error.message });
        observer.complete();
      },
    );
    return () => void agent.detachActiveRun();
  });
}
