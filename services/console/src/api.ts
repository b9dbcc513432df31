/** The public API, beyond what the client kit covers. docs/reference/http.md describes each route. */

import {
  type Approval,
  type ApprovalPage,
  Approvals,
  Gateway,
  type GatewayConfig,
  type History,
  Problem,
  Schedules,
  type ThreadStatus,
  Threads,
} from "@sureloop/client";
import { create } from "zustand";
import { parseJson } from "./format";
import { storedToken } from "./storage";

export interface AgentSummary {
  name: string;
  description: string;
  tools: string[];
  stages: string[];
}

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: unknown;
  enum?: unknown[];
  items?: Schema;
  anyOf?: Schema[];
  $ref?: string;
  $defs?: Record<string, Schema>;
  properties?: Record<string, Schema>;
  required?: string[];
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  minItems?: number;
  format?: string;
  pattern?: string;
}

export interface ToolSummary {
  toolset: string;
  name: string;
  description: string;
  parameters: Schema;
  effect: "read" | "idempotent" | "write";
  approval: string;
  available: boolean;
}

export interface Readiness {
  state: string;
  progress?: number | null;
  detail?: string | null;
}

export interface Status {
  model: Readiness;
  speech: Readiness;
  files: boolean;
  admin: boolean;
  staff: boolean;
  /** Whether the caller may save a thread of their own as a test case. */
  cases: boolean;
  /** False where the gateway verifies none. */
  tokens: boolean;
  tenant?: string;
}

/** `exact` is false if a number in `arguments` was too long for JavaScript, and is kept as text. */
export type ListedApproval = Approval & { exact: boolean };

export interface Spent {
  inputTokens: number;
  outputTokens: number;
  /** US dollars. Null if any of the tokens had no price. */
  cost: number | null;
  knownCost: number;
}

export interface UsageReport extends Spent {
  days: (Spent & { day: string })[];
  quota: { tokensPerDay: number; usedToday: number } | null;
}

export interface Handover {
  id: string;
  user: string;
  agent: string;
  /** In the model's words. */
  reason: string;
  awaitsReply: boolean;
  handedAt: string;
  updatedAt: string;
  expiresAt: string;
}

export interface GivenFeedback {
  user: string;
  threadId: string;
  agent: string;
  rating: "up" | "down";
  comment: string | null;
  at: string;
}

export interface AuditedCall {
  tool: string;
  arguments: unknown;
  requestedBy: string | null;
  approvedBy: string | null;
  deniedBy: string | null;
  outcome: string;
  at: string;
}

export interface UserChanges {
  suspended?: boolean;
  tokensPerDay?: number | null;
}

export interface UserRecord extends UserChanges {
  name: string | null;
  erasing: boolean;
  threads: number;
  usage: UsageReport;
}

export interface StoredFile {
  id: string;
  mimeType: string;
  bytes?: number;
  name?: string;
  pages?: number;
}

export interface DocumentPage {
  page: number;
  pages: number;
  text: string;
  scan: boolean;
}

export interface Note {
  id: string;
  text: string;
  createdAt: string;
  threadId: string;
}

export interface Usage {
  inputTokens?: number;
  outputTokens?: number;
}

export interface Step {
  type: string;
  at: string;
  durationMs?: number;
  outcome?: string;
  usage?: Usage[];
  model?: string;
  stage?: string | null;
  tool?: string | null;
  guard?: string;
  decision?: string;
  reason?: unknown;
  message?: string;
  rating?: "up" | "down" | null;
  purpose?: string;
  outsideContent?: boolean;
  /** A sub-agent's name, and its own runs. */
  agent?: string;
  runs?: Run[];
}

export interface Run {
  runId: string;
  agent: string;
  status: ThreadStatus;
  error?: string | null;
  startedAt: string;
  durationMs?: number;
  usage: Usage[];
  steps: Step[];
  traceId?: string;
  purpose?: string;
  origin?: string;
  outsideContent?: boolean;
}

/** `refusal` is why nothing more is asked of the server: a 401's code, `suspended`, `erasing` or `erased`. */
export const useAccess = create<{ token?: string; refusal?: string }>(() => ({
  token: storedToken(),
}));

export const access: GatewayConfig = {
  token: () => useAccess.getState().token,
  async fetch(url, init) {
    const { token } = useAccess.getState();
    const response = await fetch(url, init);
    if ([401, 403].includes(response.status) && token === useAccess.getState().token) {
      const document = await response
        .clone()
        .json()
        .catch(() => null);
      if (response.status === 401 || document?.code === "suspended")
        useAccess.setState({ refusal: document?.code ?? "invalid_token" });
    }
    return response;
  },
};

const gateway = new Gateway(access);
const get = <T>(path: string) => gateway.json<T>("GET", path);
const thread = (id: string) => `/v1/threads/${encodeURIComponent(id)}`;

const stored = (id: string) => `/v1/files/${encodeURIComponent(id)}`;
const user = (id: string) => `/v1/admin/users/${encodeURIComponent(id)}`;
const handed = (id: string) => `/v1/staff/threads/${encodeURIComponent(id)}`;
const getBlob = async (path: string) => (await gateway.request(path)).blob();
/** False if it is still going on. */
const erase = async (path: string) => (await gateway.request(path, { method: "DELETE" })).status !== 202;

export const threads = new Threads(access);
export const approvals = new Approvals(access);
export const schedules = new Schedules(access);

/** For what holds a call's arguments, whose long numbers `response.json()` would round. */
async function getText(path: string, query: object): Promise<string> {
  const given = Object.entries(query).filter(([, value]) => value);
  return (await gateway.request(`${path}?${new URLSearchParams(given)}`)).text();
}

async function listApprovals(status: string, cursor: string) {
  const text = await getText("/v1/approvals", { status, cursor });
  const page = parseJson(text).value as ApprovalPage;
  const rounded: ApprovalPage = JSON.parse(text);
  const isExact = (it: Approval, place: number) =>
    JSON.stringify(it.arguments) === JSON.stringify(rounded.approvals[place]?.arguments);
  return { ...page, approvals: page.approvals.map((it, place) => ({ ...it, exact: isExact(it, place) })) };
}

async function readReport<Item>(name: string, query: object) {
  const page = parseJson(await getText(`/v1/admin/${name}`, query)).value as Record<string, unknown>;
  return {
    items: page[name === "audit" ? "calls" : name] as Item[],
    nextCursor: page.nextCursor as string | null,
  };
}

async function postFile<T>(path: string, file: Blob, signal?: AbortSignal): Promise<T> {
  const body = new FormData();
  body.set("file", file);
  return (await gateway.request(path, { method: "POST", body, signal })).json();
}

/** Only a download's headers tell it, so this asks for one byte. */
async function fileName(id: string): Promise<string | undefined> {
  const { headers } = await gateway.request(stored(id), {
    headers: { Range: "bytes=0-0" },
    cache: "no-store",
  });
  const name = headers.get("Content-Disposition")?.split("UTF-8''")[1];
  return name && decodeURIComponent(name);
}

export const api = {
  status: () => get<Status>("/v1/status"),
  agents: () => get<{ agents: AgentSummary[] }>("/v1/agents"),
  tools: () => get<{ tools: ToolSummary[]; problems?: string[] }>("/v1/tools"),
  setProfile: (profile: object) => gateway.json("PUT", "/v1/me", profile),
  timeline: (id: string, turns: number) =>
    get<{ runs: Run[]; nextCursor: string | null }>(`${thread(id)}/timeline?limit=${turns}`),
  callTool: (toolset: string, tool: string, args: object) =>
    gateway.json<{ content: string }>("POST", `/v1/tools/${toolset}/${tool}`, args),
  /** By id, not by its signed link, which expires and may name another host. */
  download: (id: string) => getBlob(stored(id)),
  fileName,
  /** Null if the file has been deleted. */
  page: (id: string, page: number) =>
    get<DocumentPage>(`${stored(id)}/pages/${page}`).catch((error) =>
      hasStatus(error, 404) ? null : Promise.reject(error),
    ),
  upload: (file: File, signal: AbortSignal) => postFile<StoredFile>("/v1/files", file, signal),
  transcribe: (recording: Blob) => postFile<{ text: string }>("/v1/transcriptions", recording),
  approvals: listApprovals,
  usage: () => get<UsageReport>("/v1/me/usage"),
  notes: () => get<{ memories: Note[] }>("/v1/me/memories"),
  deleteNote: (id: string) => erase(`/v1/me/memories/${encodeURIComponent(id)}`),
  exportMine: () => getBlob("/v1/me/export"),
  eraseMine: () => erase("/v1/me"),
  testCase: (id: string) => getBlob(`${thread(id)}/case`),
  staff: {
    queue: (cursor: string) =>
      gateway.get<{ threads: Handover[]; nextCursor: string | null }>("/v1/staff/threads", { cursor }),
    history: (id: string, cursor?: string | null) =>
      gateway.get<History>(`${handed(id)}/history`, { cursor }),
    reply: (id: string, message: { id: string; text: string }) =>
      gateway.json("POST", `${handed(id)}/messages`, message),
    release: (id: string) => gateway.json("POST", `${handed(id)}/release`),
  },
  admin: {
    testCase: (id: string, threadId: string) =>
      getBlob(`${user(id)}/threads/${encodeURIComponent(threadId)}/case`),
    report: readReport,
    user: (id: string) => get<UserRecord>(user(id)),
    changeUser: (id: string, changes: UserChanges) => gateway.json("PATCH", user(id), changes),
    exportUser: (id: string) => getBlob(`${user(id)}/export`),
    eraseUser: (id: string) => erase(user(id)),
  },
};

/** A link of ours ends in the file's id. A bucket's has it after the `#`. */
export function fileIdOf(link: string): string {
  return link.split("#")[1] ?? link.split("?")[0]?.split("/").at(-1) ?? "";
}

export const hasStatus = (error: unknown, status: number) =>
  error instanceof Problem && error.status === status;
