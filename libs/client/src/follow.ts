/** Keeps a UI kit's copy of one thread equal to the gateway's, whoever changes it. */

import type { Message } from "@ag-ui/client";
import type { History, SureloopAgent } from "./agent.js";
import { Retrier } from "./retry.js";

export interface View {
  threadId(): string;
  /** Null while the kit is running or loading, and must be left alone. */
  shown(): { messages: readonly Message[]; interruptIds: string[] } | null;
  /** Shows the thread as it now is, and follows its run if it has one. */
  refresh(): Promise<unknown>;
  /** The thread was deleted. */
  clear(): unknown;
  /** Gets each page that is compared, whether or not it differs. */
  onPage?(page: History): void;
  /** The thread is no longer followed, as when the token is refused. */
  onError?(error: unknown): void;
}

export interface Follower {
  /** For when a run has failed, which may leave the kit wrong about a thread that did not change. */
  checkSoon(): void;
  stop(): void;
}

// Whatever changes a thread changes its end, or its pending calls.
const PROBED_MESSAGES = 10;

const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

/** `open` gives an agent on a thread, which is used only to read. */
export function follow(open: (threadId: string) => SureloopAgent, view: View): Follower {
  const stopped = new AbortController();
  const retrier = new Retrier({ patienceSeconds: Number.POSITIVE_INFINITY }, stopped.signal);
  let [stale, checking, deleted] = [false, false, false];
  let pending: History["pending"] = [];
  let stopWatching = () => {};

  /** False if the kit was busy, or moved on while the gateway was asked. */
  async function compare(): Promise<boolean> {
    const [threadId, before] = [view.threadId(), view.shown()];
    if (!before) return false;
    const reader = open(threadId);
    const page = await retrier.insist(() => reader.history(undefined, PROBED_MESSAGES));
    const now = view.shown();
    if (stopped.signal.aborted || threadId !== view.threadId()) return false;
    if (!now || now.messages.at(-1)?.id !== before.messages.at(-1)?.id) return false;
    if (deleted && page.status === null) await view.clear();
    deleted = false;
    // A call that settles changes an old message, and its run may have to wait behind another.
    const settled = pending.some(({ id }) => page.pending.every((open) => open.id !== id));
    pending = page.pending;
    view.onPage?.(page);
    if (settled || page.status === "running" || lacks(now.messages, now.interruptIds, page))
      await view.refresh();
    return true;
  }

  async function check(): Promise<void> {
    stale = true;
    if (checking) return;
    checking = true;
    while (stale && !stopped.signal.aborted) {
      stale = false;
      try {
        if (await compare()) continue;
        stale = true;
        await pause(100);
      } catch (error) {
        if (!stopped.signal.aborted) console.warn("The thread could not be read again.", error);
      }
    }
    checking = false;
  }

  // A browser has few connections for each host, so a hidden tab gives its own up.
  function watchWhileVisible(): void {
    stopWatching();
    if (globalThis.document?.hidden) return;
    stopWatching = open(view.threadId()).threads.watch(
      ({ threadId, status }) => {
        if (threadId !== view.threadId()) return;
        deleted ||= status === "deleted";
        check();
      },
      { onReady: check, onError: view.onError },
    );
  }

  globalThis.document?.addEventListener("visibilitychange", watchWhileVisible, { signal: stopped.signal });
  watchWhileVisible();
  return {
    checkSoon: () => void pause(2000).then(check),
    stop() {
      stopped.abort();
      stopWatching();
    },
  };
}

/** What only the kit holds, such as a refused message or a result that it has yet to send, is no cause. */
function lacks(messages: readonly Message[], interruptIds: string[], page: History): boolean {
  const held = new Set(messages.map(markOf));
  if (page.messages.some((message) => markOf(message) && !held.has(markOf(message)))) return true;
  const waiting = page.interrupts.map(({ id }) => id);
  return waiting.length !== interruptIds.length || waiting.some((id) => !interruptIds.includes(id));
}

/** Kits give results ids of their own, and may hide reasoning and empty answers. */
function markOf(message: Message): string {
  if (message.role === "tool") return message.toolCallId;
  if (message.role !== "assistant") return message.role === "user" ? message.id : "";
  const [characters, calls] = [message.content?.trim().length ?? 0, message.toolCalls?.length ?? 0];
  return characters || calls ? `${message.id} ${characters} ${calls}` : "";
}
