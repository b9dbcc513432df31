import { ChevronDown, PanelRight } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { useStore } from "zustand";
import { useSession } from "../session";
import { IconButton, Notice } from "../shell/controls";
import { Readiness } from "../shell/FirstRun";
import { inBrowser } from "../storage";
import { named, useWords } from "../words";
import { Announcer } from "./Announcer";
import { Composer } from "./Composer";
import type { Conversation } from "./conversation";
import { Transcript } from "./Transcript";
import { Welcome } from "./Welcome";

interface Props {
  conversation: Conversation;
  menu: ReactNode;
  inspecting: boolean;
  onInspect: () => void;
}

export function Chat({ conversation, menu, inspecting, onInspect }: Props) {
  const t = useWords();
  const { store } = conversation;
  const summary = useSession(({ threads }) => threads.find(({ id }) => id === conversation.id));
  const agents = useSession((session) => session.agents);
  const trouble = useSession((session) => session.trouble);
  const agentName = useStore(store, () => conversation.agentName);
  const empty = useStore(
    store,
    (state) => state.loaded && !state.messages.length && !state.outbox.length && !state.queued.length,
  );
  const connected = useStore(store, (state) => state.connected);
  const error = useStore(store, (state) => state.error);
  const title = summary ? summary.title || t.untitled : t.newChat;

  useEffect(() => conversation.watch(), [conversation]);
  // The list is how we learn of what another tab or device did.
  const version = `${summary?.updatedAt} ${summary?.status}`;
  const seen = useRef(version);
  useEffect(() => {
    if (seen.current !== version) conversation.sync();
    seen.current = version;
  }, [conversation, version]);
  useEffect(() => {
    document.title = summary ? `${title} · Sureloop` : "Sureloop";
    return () => {
      document.title = "Sureloop";
    };
  }, [summary, title]);

  return (
    <>
      <header className="bar">
        {menu}
        <h1>{title}</h1>
        <label className="picker">
          <select
            aria-label={t.agent}
            value={agentName}
            onChange={({ target }) => {
              inBrowser.set("agent", target.value);
              conversation.set({ agent: target.value });
            }}
          >
            {agents.map(({ name }) => (
              <option key={name} value={name}>
                {named(t.agentNames, name)}
              </option>
            ))}
          </select>
          <ChevronDown />
        </label>
        <IconButton label={t.inspector} aria-expanded={inspecting} onClick={onInspect}>
          <PanelRight />
        </IconButton>
      </header>
      {empty ? (
        <Welcome
          agent={agents.find(({ name }) => name === agentName)}
          onPick={(text) => conversation.send(text)}
        />
      ) : (
        <Transcript conversation={conversation} />
      )}
      <div className="dock column">
        <Readiness />
        {(!connected || trouble) && <Notice tone="wait">{t.reconnecting}</Notice>}
        {error && (
          <Notice tone="bad" onClose={() => conversation.set({ error: null })}>
            {error}
          </Notice>
        )}
        <Composer conversation={conversation} />
      </div>
      <Announcer conversation={conversation} />
    </>
  );
}
