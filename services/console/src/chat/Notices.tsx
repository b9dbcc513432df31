/** What the user should know before writing, just above the message box. */

import { useStore } from "zustand";
import { threads } from "../api";
import { useSession } from "../session";
import { Notice } from "../shell/controls";
import { Readiness } from "../shell/FirstRun";
import { explain, named, useWords } from "../words";
import { TRANSFER } from "./Calls";
import type { Conversation } from "./conversation";
import { awaitsApproval } from "./thread-state";

export function Notices({ conversation }: { conversation: Conversation }) {
  const t = useWords();
  const { store } = conversation;
  const agents = useSession((session) => session.agents);
  const trouble = useSession((session) => session.trouble);
  const connected = useStore(store, (state) => state.connected);
  const error = useStore(store, (state) => state.error);
  const archived = useStore(store, (state) => state.summary?.archived);
  const agent = useStore(store, (state) => state.agent);
  const note = useStore(store, (state) =>
    state.note !== "pressApprove" || awaitsApproval(state)
      ? state.note
      : state.interrupts.length
        ? "sendToAnswer"
        : null,
  );
  const withStaff = useStore(store, (state) => state.withStaff);
  // The console goes on naming the agent that was picked, so that an edit can undo the handoff.
  const keeper = useStore(store, ({ summary, messages }) => {
    const wasPassed = messages.some(
      (it) =>
        it.role === "assistant" &&
        it.toolCalls?.some((call) => call.function.name === TRANSFER + summary?.agent),
    );
    return wasPassed && summary?.agent;
  });
  const agentIsGone = agent && agents.length > 0 && agents.every(({ name }) => name !== agent);
  const restore = () =>
    threads.archive(conversation.id, false).catch((problem) => conversation.set({ error: explain(problem) }));
  return (
    <>
      <Readiness />
      {(!connected || trouble) && <Notice tone="wait">{t.reconnecting}</Notice>}
      {archived && (
        <Notice tone="wait">
          {t.isArchived}{" "}
          <button type="button" className="link" onClick={restore}>
            {t.unarchive}
          </button>
        </Notice>
      )}
      {withStaff && <Notice tone="wait">{t.isWithStaff}</Notice>}
      {keeper && keeper !== agent && !withStaff && (
        <Notice tone="wait">{t.takenOver(named(t.agentNames, keeper))}</Notice>
      )}
      {agentIsGone && (
        <Notice tone="wait" onClose={() => conversation.set({ agent: conversation.agentName })}>
          {t.agentGone(named(t.agentNames, agent), named(t.agentNames, conversation.agentName))}
        </Notice>
      )}
      {note && (
        <Notice tone="wait" onClose={() => conversation.set({ note: null })}>
          {t.notes[note]}
        </Notice>
      )}
      {error && (
        <Notice tone="bad" onClose={() => conversation.set({ error: null })}>
          {error}
        </Notice>
      )}
    </>
  );
}
