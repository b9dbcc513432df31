/** The public API, beyond what the client kit covers. docs/reference/http.md describes each route. */

import { Gateway, type GatewayConfig, Problem, type ThreadStatus, Threads } from "@sureloop/client";
import { create } from "zustand";
import { inBrowser } from "./storage";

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
}

export interface StoredFile {
  id: string;
  mimeType: string;
  bytes?: number;
  name?: string;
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
  outsideContent?: boolean;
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
  outsideContent?: boolean;
}

/** `refusal` is the code of the last 401. */
export const useAccess = create<{ token?: string; refusal?: string }>(() => ({
  token: inBrowser.get("token"),
}));

export const access: GatewayConfig = {
  token: () => useAccess.getState().token,
  async fetch(url, init) {
    const { token } = useAccess.getState();
    const response = await fetch(url, init);
    if (response.status === 401 && token === useAccess.getState().token) {
      const document = await response
        .clone()
        .json()
        .catch(() => null);
      useAccess.setState({ refusal: document?.code ?? "invalid_token" });
    }
    return response;
  },
};

const gateway = new Gateway(access);
const get = <T>(path: string) => gateway.json<T>("GET", path);
const thread = (id: string) => `/v1/threads/${encodeURIComponent(id)}`;

export const threads = new Threads(access);

async function postFile<T>(path: string, file: Blob, signal?: AbortSignal): Promise<T> {
  const body = new FormData();
  body.set("file", file);
  return (await gateway.request(path, { method: "POST", body, signal })).json();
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
  download: async (id: string) => (await gateway.request(`/v1/files/${encodeURIComponent(id)}`)).blob(),
  upload: (file: File, signal: AbortSignal) => postFile<StoredFile>("/v1/files", file, signal),
  transcribe: (recording: Blob) => postFile<{ text: string }>("/v1/transcriptions", recording),
};

/** A link of ours ends in the file's id. A bucket's has it after the `#`. */
export function fileIdOf(link: string): string {
  return link.split("#")[1] ?? link.split("?")[0]?.split("/").at(-1) ?? "";
}

export const hasStatus = (error: unknown, status: number) =>
  error instanceof Problem && error.status === status;
