/** Who is signed in, and what the server offers them. */

import { Gateway } from "@sureloop/client";
import { useEffect } from "react";
import { create } from "zustand";
import { type AgentSummary, api, hasStatus, type Status, type ToolSummary, useAccess } from "./api";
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
  /** The browser's time zone and locale, as far as the server took them. */
  region: { timezone?: string; locale?: string };
}

const AGAIN_MS = 2000;
let retry: number | undefined;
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
  region: {},
}));

export function startSession(): void {
  for (const event of ["focus", "online"]) addEventListener(event, refreshOffer);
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
  refreshOffer();
}

/** No event tells of a download's progress or of a runner that starts, so what shows those asks again. */
export function useFreshOffer(wanted: boolean): void {
  useEffect(() => {
    if (!wanted) return;
    const timer = setInterval(() => document.hidden || refreshOffer(), AGAIN_MS);
    return () => clearInterval(timer);
  }, [wanted]);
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
  refreshOffer();
}

export async function refreshOffer(): Promise<void> {
  if (useAccess.getState().refusal) return;
  const turn = ++latest;
  try {
    if (!useSession.getState().ready) await shareRegion();
    const [status, { agents }, { tools, problems = [] }] = await Promise.all([
      api.status(),
      api.agents(),
      api.tools(),
    ]);
    if (turn < applied) return;
    applied = turn;
    update({ ready: true, trouble: null, status, agents, tools, toolProblems: problems });
  } catch (error) {
    if (turn < applied || hasStatus(error, 401)) return;
    update({ trouble: explain(error) });
    clearTimeout(retry);
    retry = setTimeout(refreshOffer, AGAIN_MS);
  }
}

/** Leaves equal values alone, so that a refresh with no news renders nothing. */
function update(fresh: Partial<Session>): void {
  const old = useSession.getState();
  const changed = Object.entries(fresh).filter(
    ([key, value]) => JSON.stringify(value) !== JSON.stringify(old[key as keyof Session]),
  );
  if (changed.length) useSession.setState(Object.fromEntries(changed));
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
