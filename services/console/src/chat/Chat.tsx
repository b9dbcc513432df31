import type { ThreadSummary } from "@sureloop/client";
import { ChevronDown, PanelRight } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useStore } from "zustand";
import { refreshOffer, useSession } from "../session";
import { ChatOptions } from "../shell/ChatOptions";
import { IconButton } from "../shell/controls";
import { inBrowser } from "../storage";
import { named, useWords } from "../words";
import { Announcer } from "./Announcer";
import { Composer } from "./Composer";
import type { Conversation } from "./conversation";
import { Notices } from "./Notices";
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
  const summary = useStore(store, (state) => state.summary);
  const loaded = useStore(store, (state) => state.loaded);
  const [options, setOptions] = useState<ThreadSummary>();
  const agents = useSession((session) => session.agents);
  const agentName = useStore(store, () => conversation.agentName);
  const empty = useStore(
    store,
    (state) => state.loaded && !state.messages.length && !state.outbox.length && !state.queued.length,
  );
  const title = summary ? summary.title || t.untitled : loaded ? t.newChat : t.loading;

  useEffect(() => {
    // Its agent may have gone since the page was loaded.
    if (conversation.state.agent || !conversation.state.loaded) refreshOffer();
    return conversation.watch();
  }, [conversation]);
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
        <h1>
          {summary ? (
            <button
              type="button"
              title={t.chatOptions}
              aria-haspopup="dialog"
              onClick={() => setOptions(summary)}
            >
              <span>{title}</span>
              <ChevronDown />
            </button>
          ) : (
            title
          )}
        </h1>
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
        <Notices conversation={conversation} />
        <Composer conversation={conversation} />
      </div>
      {options && <ChatOptions thread={options} onClose={() => setOptions(undefined)} />}
      <Announcer conversation={conversation} />
    </>
  );
}
