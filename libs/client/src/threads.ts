/** A user's threads: lists, search, titles, feedback, forks and live changes. */

import { randomUUID } from "@ag-ui/client";
import type { ApprovalChange } from "./approvals.js";
import { Gateway, type GatewayConfig, Problem } from "./gateway.js";
import type { Patience } from "./retry.js";
import { type Connect, eventsOf } from "./stream.js";

export type ThreadStatus = "running" | "waiting" | "with_staff" | "completed" | "failed" | "cancelled";

export interface ThreadSummary {
  id: string;
  agent: string;
  title: string;
  status: ThreadStatus;
  archived: boolean;
  updatedAt: string;
}

export interface ThreadPage {
  threads: ThreadSummary[];
  nextCursor: string | null;
}

export interface ThreadQuery {
  /** Words in a title or a message. */
  q?: string;
  status?: ThreadStatus;
  agent?: string;
  /** True lists only archived threads. Otherwise they are left out. */
  archived?: boolean;
  cursor?: string | null;
  limit?: number;
}

/** One of an answer's `metadata.citations`: words of the answer, and the page that has them. */
export interface Citation {
  fileId: string;
  page: number;
  quote: string;
}

export interface Feedback {
  /** Null takes a rating back. */
  rating: "up" | "down" | null;
  comment?: string | null;
}

export interface ThreadChange {
  type: "thread.changed";
  threadId: string;
  status: ThreadStatus | "deleted";
}

export interface CallProgress {
  type: "call.progressed";
  threadId: string;
  toolCallId: string;
  message: string | null;
  /** From 0 to 1. */
  fraction: number | null;
}

export interface WatchOptions extends Patience {
  /** Called once, when the watch has begun. No later change is missed, so read what you show after it. */
  onReady?: () => void;
  /** An approval that the user may decide has come, or is decided. */
  onApproval?: (change: ApprovalChange) => void;
  /** A call that waits for a callback has got further. This is not stored, so it may be missed. */
  onProgress?: (progress: CallProgress) => void;
  /** The watch has ended for good, as when the token is refused. */
  onError?: (error: unknown) => void;
}

const pathOf = (threadId: string) => `/v1/threads/${encodeURIComponent(threadId)}`;

export class Threads {
  private readonly gateway: Gateway;

  constructor(config: GatewayConfig = {}) {
    this.gateway = new Gateway(config);
  }

  /** The last changed come first. */
  list(query: ThreadQuery = {}): Promise<ThreadPage> {
    return this.gateway.get("/v1/threads", query);
  }

  get(threadId: string): Promise<ThreadSummary> {
    return this.gateway.json("GET", pathOf(threadId));
  }

  rename(threadId: string, title: string): Promise<ThreadSummary> {
    return this.gateway.json("PATCH", pathOf(threadId), { title });
  }

  archive(threadId: string, archived = true): Promise<ThreadSummary> {
    return this.gateway.json("PATCH", pathOf(threadId), { archived });
  }

  /** A copy through the turn of `messageId`, or else through the last that has ended. */
  fork(sourceId: string, copy: { messageId?: string; threadId?: string } = {}): Promise<ThreadSummary> {
    const body = { messageId: copy.messageId, threadId: copy.threadId ?? randomUUID() };
    return this.gateway.json("POST", `${pathOf(sourceId)}/fork`, body);
  }

  feedback(threadId: string, messageId: string, feedback: Feedback): Promise<Feedback> {
    const path = `${pathOf(threadId)}/messages/${encodeURIComponent(messageId)}/feedback`;
    return this.gateway.json("PUT", path, feedback);
  }

  async delete(threadId: string): Promise<void> {
    await this.gateway.request(pathOf(threadId), { method: "DELETE" });
  }

  /** Reports changes, perhaps twice, until the returned function is called. It outlasts any outage. */
  watch(onChange: (change: ThreadChange) => void, options: WatchOptions = {}): () => void {
    const stopped = new AbortController();
    const { onReady, onError = (error) => console.warn("Threads are no longer watched.", error) } = options;
    const connect: Connect = async (lastEventId, signal) => {
      const headers: Record<string, string> = lastEventId ? { "Last-Event-ID": lastEventId } : {};
      try {
        return await this.gateway.request("/v1/me/events", { headers, signal });
      } catch (error) {
        // Watching changes nothing, so even a fault of the server's is worth another try.
        const passes = error instanceof Problem && (error.status === 429 || error.status >= 500);
        throw passes
          ? new Problem(503, error.code, error.message, undefined, error.retryAfterSeconds)
          : error;
      }
    };
    const read = async () => {
      const patience = { patienceSeconds: Number.POSITIVE_INFINITY, ...options };
      let ready = false;
      for await (const data of eventsOf(connect, patience, stopped.signal)) {
        if (stopped.signal.aborted) return;
        if (!ready) onReady?.();
        ready = true;
        const change = data && JSON.parse(data);
        if (change.type === "thread.changed") onChange(change);
        else if (change.type === "call.progressed") options.onProgress?.(change);
        else if (change.type?.startsWith("approval.")) options.onApproval?.(change);
      }
    };
    read().catch((error) => stopped.signal.aborted || onError(error));
    return () => stopped.abort();
  }
}
