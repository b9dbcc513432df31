/** The agent under CopilotKit, in the page or in its runtime. */

import {
  type AgentSubscriber,
  type BaseEvent,
  EventType,
  type RunAgentParameters,
  type RunAgentResult,
} from "@ag-ui/client";
import { map, type Observable } from "rxjs";
import { SureloopAgent } from "../agent.js";

export class CopilotKitAgent extends SureloopAgent {
  /** CopilotKit asks for suggestions in a thread of their own, which must not be kept or reach a tool. */
  override runAgent(parameters?: RunAgentParameters, subscriber?: AgentSubscriber): Promise<RunAgentResult> {
    const forwardedProps = parameters?.forwardedProps;
    const suggests = forwardedProps?.toolChoice?.function?.name === "copilotkitSuggest";
    return super.runAgent(
      suggests ? { ...parameters, forwardedProps: { ...forwardedProps, ephemeral: true } } : parameters,
      subscriber,
    );
  }

  /** CopilotKit locks a thread whose last run failed. The failure's notice is among the messages anyway. */
  protected override connect(): Observable<BaseEvent> {
    let runId: unknown;
    return super.connect().pipe(
      map((event) => {
        if (event.type === EventType.RUN_STARTED) runId = event.runId;
        if (event.type !== EventType.RUN_ERROR || !runId) return event;
        return { type: EventType.RUN_FINISHED, threadId: this.threadId, runId };
      }),
    );
  }

  /** Suggestions run on a copy. If the chat heard that run begin, it would drop a waiting approval. */
  override clone(): CopilotKitAgent {
    return Object.assign(super.clone() as CopilotKitAgent, { subscribers: [] });
  }
}
