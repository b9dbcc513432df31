/** The approvals inbox, and the calls that wait in it for someone else. */

import { type Card, fieldsOf } from "./cards.js";
import { Gateway, type GatewayConfig } from "./gateway.js";

export type ApprovalStatus = "waiting" | "approved" | "denied" | "withdrawn" | "expired";

export interface Approval {
  id: string;
  tool: string;
  arguments: Record<string, unknown>;
  message: string | null;
  /** All that a person should read, with why they are asked. */
  text: string | null;
  /** The tool's own question, if it has one. */
  toolMessage: string | null;
  /** Why the tool refused the last edit. */
  refusal: string | null;
  why: string;
  card: Card | null;
  /** The scope that decides it. Null for the user's own interrupt. */
  approver: string | null;
  /** Only for its own user. */
  threadId: string | null;
  requestedBy: string;
  requestedAt: string;
  expiresAt: string;
  status: ApprovalStatus;
  decidedBy: string | null;
  decidedAt: string | null;
}

export interface ApprovalPage {
  approvals: Approval[];
  nextCursor: string | null;
}

export interface Verdict {
  approved: boolean;
  editedArgs?: Record<string, unknown>;
  reason?: string;
}

export type ApprovalChange =
  | { type: "approval.requested"; id: string }
  | { type: "approval.decided"; id: string; status: Exclude<ApprovalStatus, "waiting"> };

/** What a call's result holds while the call outlives its turn. */
export interface Pending {
  id: string;
  on: "approval" | "callback";
  message: string | null;
  expiresAt: string;
}

export interface PendingCall extends Pending {
  toolCallId: string;
  tool: string;
  status: "waiting" | "running";
}

/** A pending result's `metadata.settled`. */
export interface Settled {
  /** `ok`, or an error's code. */
  outcome: string;
  content: string;
  ui_schema?: string;
  /** A person changed the arguments, so the pending result's `message` may be out of date. */
  edited?: true;
}

export class Approvals {
  private readonly gateway: Gateway;

  constructor(config: GatewayConfig = {}) {
    this.gateway = new Gateway(config);
  }

  /** Those that the user may decide. The last changed come first. */
  list(
    query: { status?: "waiting" | "decided"; cursor?: string | null; limit?: number } = {},
  ): Promise<ApprovalPage> {
    return this.gateway.get("/v1/approvals", query);
  }

  /** `checking` means that the tool has yet to check the edit. If it refuses, the approval waits again. */
  async decide(id: string, verdict: Verdict): Promise<Approval & { checking: boolean }> {
    const response = await this.gateway.request(`/v1/approvals/${encodeURIComponent(id)}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(verdict),
    });
    return { ...(await response.json()), checking: response.status === 202 };
  }

  /** For whoever asked. */
  withdraw(id: string): Promise<Approval> {
    return this.decide(id, { approved: false });
  }
}

/** Any tool could return this shape. Only history's `pending` says that the call does wait. */
export function readPending(result: unknown): Pending | null {
  const pending = fieldsOf(fieldsOf(result).pending);
  const isWhole = [pending.id, pending.on, pending.expiresAt].every((field) => typeof field === "string");
  return isWhole ? (pending as unknown as Pending) : null;
}

/** A call that is asked about again has the ids `ID`, `ID.1` and so on. */
export const callIdOf = (questionId: string): string => questionId.replace(/\.\d+$/, "");
