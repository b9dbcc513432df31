/** The agent under assistant-ui, which keeps its own list of messages and hands it over for each run. */

import type { AgentSubscriber, Message, RunAgentParameters, RunAgentResult } from "@ag-ui/client";
import { CLEARING, type History, SureloopAgent } from "../agent.js";

// As many as a snapshot holds.
const LOADED_MESSAGES = 1000;

/** Moves what assistant-ui would drop to where its views can read it: a settled call's outcome, and a writer's name. */
export function forViews(messages: Message[]): Message[] {
  return messages.map((message) => {
    if (message.role === "assistant" && message.name)
      return { ...message, metadata: { ...message.metadata, name: message.name } };
    return message.role === "tool" && message.metadata?.settled
      ? { ...message, content: message.metadata.settled.content }
      : message;
  });
}

export class AssistantUiAgent extends SureloopAgent {
  /** assistant-ui shows only runs that it starts, so with this set its next one attaches instead. */
  attachesNext = false;
  /** assistant-ui aborts its run when it is unmounted, which is no Stop. */
  unmounted = false;

  /** Null if `isWanted` says that the page came too late. Only what assistant-ui shows counts as held. */
  async load(isWanted: () => boolean): Promise<History | null> {
    const page = await this.history(undefined, LOADED_MESSAGES);
    if (!isWanted()) return null;
    this.take(page);
    return page;
  }

  override runAgent(parameters?: RunAgentParameters, subscriber?: AgentSubscriber): Promise<RunAgentResult> {
    const listener: AgentSubscriber = {
      ...subscriber,
      // assistant-ui replaces its whole list with a snapshot, so it needs no clearing.
      onMessagesSnapshotEvent: ({ event, ...told }) =>
        event.messages[0]?.id === CLEARING
          ? undefined
          : subscriber?.onMessagesSnapshotEvent?.({
              ...told,
              event: { ...event, messages: forViews(event.messages) },
            }),
    };
    // Should assistant-ui never start that run, the user's next message or decision must still be sent.
    const attaches = this.attachesNext && !parameters?.resume && this.isStored(this.messages.at(-1));
    this.attachesNext = false;
    if (attaches) return this.connectAgent(parameters, listener);
    const forwardedProps = { ...this.editOfFirstMessage(), ...parameters?.forwardedProps };
    return super.runAgent({ ...parameters, forwardedProps }, listener);
  }

  override abortRun(): void {
    if (this.unmounted) void this.detachActiveRun();
    else super.abortRun();
  }

  /** From another client, a lone new message could be a partly loaded history. This one sends all it has. */
  private editOfFirstMessage(): { replaces: string } | undefined {
    const isUsers = ({ role }: Message) => role === "user";
    const [first, last] = [this.stored.find(isUsers), this.messages.at(-1)];
    if (!first || !last || this.messages.find(isUsers) !== last) return;
    return this.isStored(last) ? undefined : { replaces: first.id };
  }

  private isStored(message?: Message): boolean {
    return !message || this.stored.some(({ id }) => id === message.id);
  }
}
