/** Live speech: dictation into the message box, or a conversation in which each utterance starts a run. */

import { useEffect, useRef, useState } from "react";
import { useAccess } from "../api";
import type { Conversation } from "../chat/conversation";
import { joined } from "../chat/parts";
import { threadsChanged, useSession } from "../session";
import { named, words } from "../words";
import { type Microphone, openMicrophone, SILENCE, withLevel } from "./microphone";

export interface LiveSession {
  phase: "connecting" | "listening" | "finishing";
  partial: string;
  levels: number[];
}

interface Frame {
  type: string;
  code?: string;
  text?: string;
  runId?: string;
  message?: string;
}

// Words said while the server gets ready are kept, up to half a minute of them.
const EARLY_FRAMES = 300;
const TRY_AGAIN_LATER = 1013;

export function useLiveSpeech(conversation: Conversation) {
  const [session, setSession] = useState<LiveSession | null>(null);
  const line = useRef<Line>(null);
  useEffect(() => () => line.current?.close(), []);
  return {
    session,
    start(mode: "dictate" | "talk") {
      line.current = new Line(conversation, setSession);
      line.current.open(mode === "talk");
    },
    finish: () => line.current?.finish(),
  };
}

class Line {
  private session: LiveSession = { phase: "connecting", partial: "", levels: SILENCE };
  private early: Int16Array<ArrayBuffer>[] = [];
  private microphone?: Microphone;
  private socket?: WebSocket;
  /** The last sentence, until its run has started. */
  private unsent = "";
  private closed = false;

  constructor(
    private readonly conversation: Conversation,
    private readonly show: (session: LiveSession | null) => void,
  ) {}

  async open(talk: boolean): Promise<void> {
    this.conversation.set({ error: null });
    this.update({});
    try {
      this.microphone = await openMicrophone((pcm) => this.hear(pcm));
    } catch (error) {
      return this.close((error as Error).message);
    }
    if (this.closed) return this.microphone.close();
    const socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/v1/transcriptions/stream`);
    const { id, agentName } = this.conversation;
    const thread = talk && { agent: agentName, threadId: id, forwardedProps: useSession.getState().region };
    socket.onopen = () =>
      socket.send(JSON.stringify({ type: "start", token: useAccess.getState().token, ...thread }));
    socket.onmessage = ({ data }) => this.receive(JSON.parse(data));
    socket.onclose = ({ code }) =>
      this.close(code === TRY_AGAIN_LATER ? words().voiceBusy : words().voiceLost);
    this.socket = socket;
  }

  finish(): void {
    if (this.session.phase !== "listening") {
      this.close();
      return;
    }
    this.microphone?.close();
    this.update({ phase: "finishing" });
    this.socket?.send(JSON.stringify({ type: "end" }));
  }

  close(error?: string): void {
    if (this.closed) return;
    this.closed = true;
    this.microphone?.close();
    this.socket?.close();
    this.keep(joined(this.unsent, this.session.partial));
    if (error) this.conversation.set({ error });
    this.show(null);
  }

  private hear(pcm: Int16Array<ArrayBuffer>): void {
    if (this.closed) return;
    if (this.session.phase === "listening") this.socket?.send(pcm);
    else if (this.session.phase === "connecting") this.early = [...this.early, pcm].slice(-EARLY_FRAMES);
    this.update({ levels: withLevel(this.session.levels, pcm) });
  }

  /** A run's own events also come here. The conversation attaches over HTTP instead, as to any other run. */
  private receive({ type, code = "", text = "", runId, message = "" }: Frame): void {
    if (type === "ready") {
      for (const pcm of this.early.splice(0)) this.socket?.send(pcm);
      this.update({ phase: "listening" });
    } else if (type === "partial") this.update({ partial: text });
    else if (type === "final") {
      this.update({ partial: "" });
      if (runId) this.unsent = text;
      else this.keep(text);
    } else if (type === "RUN_STARTED") {
      this.unsent = "";
      this.conversation.claim();
      this.conversation.sync();
      threadsChanged();
    } else if (type === "RUN_ERROR" && this.unsent) {
      this.keep(this.unsent);
      this.unsent = "";
      this.conversation.set({ error: named(words().problems, code, message) });
    } else if (type === "error") this.close(named(words().problems, code, text));
    else if (type === "done") this.close();
  }

  private keep(text: string): void {
    const { draft } = this.conversation.state;
    if (text) this.conversation.set({ draft: { ...draft, text: joined(draft.text, text) } });
  }

  private update(changes: Partial<LiveSession>): void {
    this.session = { ...this.session, ...changes };
    if (!this.closed) this.show(this.session);
  }
}
