/** Live speech: dictation into the message box, or a conversation in which each utterance starts a run. */

import { useEffect, useRef, useState } from "react";
import { useAccess } from "../api";
import type { Conversation } from "../chat/conversation";
import { addRecording, addToDraft, awaitSpeech, heardDuringApproval } from "../chat/drafting";
import { joined, partsOf } from "../chat/parts";
import { refreshOffer, useSession } from "../session";
import { named, words } from "../words";
import { type Microphone, openMicrophone, SILENCE, wavOf, withLevel } from "./microphone";

export interface LiveSession {
  mode: "dictate" | "talk";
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
  parts?: ReturnType<typeof partsOf>;
}

// Words said while the server gets ready are kept. After two minutes of them, the microphone is closed.
const EARLY_FRAMES = 1200;
// Less than this holds no sentence.
const FRAMES_WORTH_KEEPING = 10;
const END = JSON.stringify({ type: "end" });
const TRY_AGAIN_LATER = 1013;

export function useLiveSpeech(conversation: Conversation) {
  const [session, setSession] = useState<LiveSession | null>(null);
  const line = useRef<Line>(null);
  // When the user leaves the chat, the words that are on their way still reach it.
  useEffect(() => () => line.current?.finish(), []);
  return {
    session,
    start(mode: LiveSession["mode"]) {
      line.current = new Line(conversation, mode, setSession);
      line.current.open();
    },
    finish: () => line.current?.finish(),
    close: () => line.current?.close(),
  };
}

class Line {
  private session: LiveSession;
  private early: Int16Array<ArrayBuffer>[] = [];
  private microphone?: Microphone;
  private socket?: WebSocket;
  /** The last sentence and its files, until its run has started. */
  private unsent?: { text: string; fileIds: string[] };
  private ready = false;
  private closed = false;
  private told = "";
  private readonly release: (ok: boolean) => void;

  constructor(
    private readonly conversation: Conversation,
    mode: LiveSession["mode"],
    private readonly show: (session: LiveSession | null) => void,
  ) {
    this.session = { mode, phase: "connecting", partial: "", levels: SILENCE };
    this.release =
      mode === "talk" ? conversation.store.subscribe(() => this.tell()) : awaitSpeech(conversation);
  }

  async open(): Promise<void> {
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
    const thread = this.session.mode === "talk" && {
      agent: agentName,
      threadId: id,
      forwardedProps: useSession.getState().region,
    };
    socket.onopen = () =>
      socket.send(JSON.stringify({ type: "start", token: useAccess.getState().token, ...thread }));
    socket.onmessage = ({ data }) => this.receive(JSON.parse(data));
    socket.onclose = ({ code }) =>
      this.close(code === TRY_AGAIN_LATER ? words().voiceBusy : words().voiceLost);
    this.socket = socket;
  }

  finish(): void {
    if (this.closed || this.session.phase === "finishing") return;
    this.microphone?.close();
    this.update({ phase: "finishing" });
    if (this.ready) this.socket?.send(END);
    else if (!this.early.length) this.close();
  }

  close(error?: string): void {
    if (this.closed) return;
    this.closed = true;
    this.microphone?.close();
    this.socket?.close();
    addToDraft(this.conversation, { text: joined(this.unsent?.text ?? "", this.session.partial) });
    if (error) this.conversation.set({ error });
    // The server never got ready, so what was said meanwhile can be sent later as a voice message.
    if (error && this.early.length >= FRAMES_WORTH_KEEPING && !this.conversation.state.draft.voice)
      addRecording(this.conversation, wavOf(this.early));
    this.release(!error);
    this.show(null);
  }

  private hear(pcm: Int16Array<ArrayBuffer>): void {
    if (this.closed || this.session.phase === "finishing") return;
    this.update({ levels: withLevel(this.session.levels, pcm) });
    if (this.ready) this.socket?.send(pcm);
    else if (this.early.push(pcm) >= EARLY_FRAMES) this.finish();
  }

  /** The agent and the files for the next sentence, whenever either changes. */
  private tell(): void {
    if (!this.ready || this.closed || this.session.mode !== "talk") return;
    const { agentName: agent, state } = this.conversation;
    const parts = partsOf(state.draft.files.filter(({ id }) => !this.unsent?.fileIds.includes(id)));
    const frame = JSON.stringify({ type: "next", agent, parts });
    if (frame !== this.told) this.socket?.send(frame);
    this.told = frame;
  }

  /** A run's own events also come here. The conversation attaches over HTTP instead, as to any other run. */
  private receive({ type, code = "", text = "", runId, message = "", parts = [] }: Frame): void {
    const { conversation, unsent } = this;
    if (type === "ready") this.begin();
    else if (type === "partial") this.update({ partial: text });
    else if (type === "final") {
      this.update({ partial: "" });
      if (runId) this.unsent = { text, fileIds: parts.map(({ source }) => source.value) };
      else if (this.session.mode === "talk") heardDuringApproval(conversation, text);
      else addToDraft(conversation, { text });
      this.tell();
    } else if (type === "RUN_STARTED") {
      const { draft } = conversation.state;
      conversation.set({
        draft: { ...draft, files: draft.files.filter(({ id }) => !unsent?.fileIds.includes(id)) },
      });
      this.unsent = undefined;
      conversation.claim();
      conversation.sync();
    } else if (type === "RUN_ERROR" && unsent) {
      this.unsent = undefined;
      addToDraft(conversation, { text: unsent.text });
      conversation.set({ error: named(words().problems, code, message) });
      // Its agent may be gone.
      refreshOffer().then(() => this.tell());
    } else if (type === "error") this.close(named(words().problems, code, text));
    else if (type === "done") this.close();
  }

  private begin(): void {
    this.ready = true;
    this.tell();
    for (const pcm of this.early.splice(0)) this.socket?.send(pcm);
    if (this.session.phase === "finishing") this.socket?.send(END);
    else this.update({ phase: "listening" });
  }

  private update(changes: Partial<LiveSession>): void {
    this.session = { ...this.session, ...changes };
    if (!this.closed) this.show(this.session);
  }
}
