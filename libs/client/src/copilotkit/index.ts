"use client";

/** What CopilotKit's chat lacks in the page, whether it reaches the gateway directly or through its runtime. */

import type { AbstractAgent, UserMessage } from "@ag-ui/client";
import { useEffect, useMemo, useState } from "react";
import { SureloopAgent } from "../agent.js";
import type { PendingCall } from "../approvals.js";
import { follow } from "../follow.js";
import type { GatewayConfig } from "../gateway.js";
import { type Rewind, runFrom, toEdit, toRegenerate } from "../rewind.js";
import { useAccess } from "../use-access.js";

export { CopilotKitAgent } from "./agent.js";

/** What we use of `useCopilotKit().copilotkit`. */
export interface CopilotKitCore {
  runAgent(run: { agent: AbstractAgent; forwardedProps?: Record<string, unknown> }): Promise<unknown>;
  connectAgent(run: { agent: AbstractAgent }): Promise<unknown>;
  subscribe(subscriber: { onAgentRunStarted(run: { agent: AbstractAgent }): void }): { unsubscribe(): void };
}

export interface SureloopChatConfig extends GatewayConfig {
  /** From `useAgent()`. */
  agent: AbstractAgent;
  /** From `useCopilotKit()`. */
  copilotkit: CopilotKitCore;
}

export interface SureloopChat {
  /** The calls that have outlived their turn, and have not settled. */
  pending: PendingCall[];
  /** Replaces a message of the user's, and all after it. */
  edit(messageId: string, content: UserMessage["content"]): Promise<void>;
  /** Asks for another answer, in the latest turn or in that of `messageId`. */
  regenerate(messageId?: string): Promise<void>;
}

/** Also shows runs that began elsewhere, and lets a message through after any ending. */
export function useSureloopChat({ agent, copilotkit, ...config }: SureloopChatConfig): SureloopChat {
  const access = useAccess(config);
  const [pending, setPending] = useState<PendingCall[]>([]);

  useEffect(() => {
    const follower = follow((threadId) => new SureloopAgent({ ...access, threadId }), {
      threadId: () => agent.threadId,
      shown: () =>
        agent.isRunning
          ? null
          : { messages: agent.messages, interruptIds: agent.pendingInterrupts.map(({ id }) => id) },
      refresh: () => copilotkit.connectAgent({ agent }),
      clear: () => agent.setMessages([]),
      onPage: (page) =>
        setPending((known) =>
          JSON.stringify(known) === JSON.stringify(page.pending) ? known : page.pending,
        ),
    });
    const failures = agent.subscribe({ onRunFailed: follower.checkSoon });
    // The gateway settles whatever a request leaves unanswered, but the runtime's own agent would refuse it.
    const starts = copilotkit.subscribe({
      onAgentRunStarted(run) {
        if (run.agent === agent) agent.pendingInterrupts = [];
      },
    });
    return () => {
      follower.stop();
      failures.unsubscribe();
      starts.unsubscribe();
    };
  }, [access, agent, copilotkit]);

  return useMemo(() => {
    const run = async (rewind: Rewind) => {
      await runFrom(agent, rewind, () =>
        copilotkit.runAgent({ agent, forwardedProps: rewind.forwardedProps }),
      );
    };
    return {
      pending,
      edit: async (messageId, content) => run(toEdit(agent.messages, messageId, content)),
      regenerate: async (messageId) => run(toRegenerate(agent.messages, messageId)),
    };
  }, [agent, copilotkit, pending]);
}
