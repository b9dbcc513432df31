/** What the server offers this user, kept fresh while the page is in view. */

import { Gateway } from "@sureloop/client";
import { create } from "zustand";
import {
  type AgentSummary,
  api,
  hasStatus,
  type Status,
  type ThreadSummary,
  type ToolSummary,
  useAccess,
} from "./api";
import { localeOf, usePreferences } from "./preferences";
import { fileUnder, inBrowser, inTab, userOf } from "./storage";
import { explain } from "./words";

interface Session {
  ready: boolean;
  /** Why the last refresh failed. */
  trouble: string | null;
  status: Status | null;
  agents: AgentSummary[];
  tools: ToolSummary[];
  toolProblems: string[];
  threads: ThreadSummary[];
  threadPages: number;
  moreThreads: boolean;
  /** The browser's time zone and locale, as far as the server took them. */
  region: { timezone?: string; locale?: string };
}

const REFRESH_MS = 4000;
const tabs = new BroadcastChannel("sureloop");
// Refreshes overlap, and an older answer must not replace a newer one.
let latest = 0;
let applied = 0;

export const useSession = create<Session>(() => ({
  ready: false,
  trouble: null,
  status: null,
  agents: [],
  tools: [],
  toolProblems: [],
  threads: [],
  threadPages: 1,
  moreThreads: false,
  region: {},
}));

export function startSession(): void {
  const ifVisible = () => document.hidden || refresh();
  setInterval(ifVisible, REFRESH_MS);
  document.addEventListener("visibilitychange", ifVisible);
  addEventListener("online", refresh);
  tabs.onmessage = refresh;
  addEventListener("storage", ({ key, newValue }) => {
    // Another tab signed in or out.
    if (key === null || key === "sureloop.token") adopt(JSON.parse(newValue ?? "null") ?? undefined);
  });
  addEventListener("pageshow", ({ persisted }) => {
    // The Back button can bring a page back whole, after its user has gone.
    const token = inBrowser.get<string>("token");
    if (persisted && token !== useAccess.getState().token) adopt(token);
  });
  usePreferences.subscribe(
    (now, before) => now.language !== before.language && shareRegion().catch(() => {}),
  );
  refresh();
}

/** Call after changing a thread. This browser's other tabs learn of it at once, and other devices by polling. */
export function threadsChanged(): void {
  tabs.postMessage("changed");
  refresh();
}

export function showMoreThreads(): void {
  useSession.setState(({ threadPages }) => ({ threadPages: threadPages + 1 }));
  refresh();
}

/** Rejects if the server refuses the token, which then replaces nothing. */
export async function signIn(token: string): Promise<void> {
  await new Gateway({ token }).request("/v1/me");
  inBrowser.set("token", token);
  // If the storage is full, the last user's token must not stay in it.
  if (inBrowser.get("token") !== token) inBrowser.set("token", undefined);
  adopt(token);
}

export function signOut(): void {
  inBrowser.set("token", undefined);
  adopt(undefined);
}

function adopt(token: string | undefined): void {
  const [before, user] = [userOf(useAccess.getState().token), userOf(token)];
  if (!token) for (const store of [inTab, inBrowser]) store.clear();
  // A new page is the one sure way to be rid of all that the last user left in memory.
  if (!token || (user !== before && (before || inBrowser.get("token")))) {
    document.body.hidden = true;
    if (before || !token) location.replace("/");
    else location.reload();
    return;
  }
  fileUnder(user);
  useAccess.setState({ token, refusal: undefined });
  refresh();
}

async function refresh(): Promise<void> {
  if (useAccess.getState().refusal) return;
  const turn = ++latest;
  try {
    if (!useSession.getState().ready) await shareRegion();
    const [status, { agents }, { tools, problems = [] }, threads] = await Promise.all([
      api.status(),
      api.agents(),
      api.tools(),
      listThreads(),
    ]);
    if (turn < applied) return;
    applied = turn;
    update({ ready: true, trouble: null, status, agents, tools, toolProblems: problems, ...threads });
  } catch (error) {
    if (turn > applied && !hasStatus(error, 401)) update({ trouble: explain(error) });
  }
}

/** Leaves equal values alone, so that a quiet poll renders nothing. */
function update(fresh: Partial<Session>): void {
  const old = useSession.getState();
  const changed = Object.entries(fresh).filter(
    ([key, value]) => JSON.stringify(value) !== JSON.stringify(old[key as keyof Session]),
  );
  if (changed.length) useSession.setState(Object.fromEntries(changed));
}

async function listThreads() {
  const threads = new Map<string, ThreadSummary>();
  let cursor: string | null = "";
  for (let page = 0; cursor !== null && page < useSession.getState().threadPages; page++) {
    const found: Awaited<ReturnType<typeof api.threads>> = await api.threads(cursor);
    for (const thread of found.threads) threads.set(thread.id, thread);
    cursor = found.nextCursor;
  }
  return { threads: [...threads.values()], moreThreads: cursor !== null };
}

async function shareRegion(): Promise<void> {
  const wanted = {
    timezone: Intl.DateTimeFormat().resolvedOptions().timeZone,
    locale: localeOf(usePreferences.getState()),
  };
  const region: Record<string, string> = {};
  // One at a time: a zone that the server does not know must cost neither the locale nor the chat.
  for (const [key, value] of Object.entries(wanted)) {
    try {
      await api.setProfile({ [key]: value });
      region[key] = value;
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
    }
  }
  update({ region });
}
