/** Who is signed in, and what the server offers them. */

import { Gateway } from "@sureloop/client";
import { useEffect } from "react";
import { create } from "zustand";
import { type AgentSummary, api, hasStatus, type Status, type ToolSummary, useAccess } from "./api";
import { localeOf, usePreferences } from "./preferences";
import { useRoute } from "./router";
import { currentUser, eraseKept, fileUnder, inBrowser, inTab, storedToken, userOf } from "./storage";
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

/** The names that a gateway without tokens takes. */
export const DEV_NAME = /^[\w.@-]{1,64}$/;

// Each tab has a store of its own, which only it can clear.
const erasures = new BroadcastChannel("sureloop.erasures");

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
    if (inTab.get("token")) return;
    if (key === null || key === "sureloop.token") adopt(JSON.parse(newValue ?? "null") ?? undefined);
  });
  erasures.addEventListener("message", ({ data }) => {
    if (data.user === currentUser()) forgetMe(data.done);
  });
  addEventListener("pageshow", ({ persisted }) => {
    // The Back button can bring a page back whole, after its user has gone.
    const token = storedToken();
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
  const { tenant } = await new Gateway({ token }).get<Status>("/v1/status");
  inBrowser.set("token.tenant", tenant);
  inTab.set("token", undefined);
  inBrowser.set("token", token);
  // If the storage is full, the last user's token must not stay in it.
  if (inBrowser.get("token") !== token) inBrowser.set("token", undefined);
  adopt(token, tenant);
}

/** Who this tab is, where the gateway takes no tokens. */
export const devName = () => useAccess.getState().token?.match(/^dev:(.+)/)?.[1] ?? "dev";

export function actAs(name: string): void {
  inTab.set("token", name === "dev" ? undefined : `dev:${name}`);
  document.body.hidden = true;
  // A chat is only its own user's.
  location.replace(useRoute.getState().id ? "/" : location.pathname);
}

/** Once the server has taken this on it goes on by itself, so the browser's part need not wait for it. */
export async function eraseMe(): Promise<void> {
  const done = await api.eraseMine();
  erasures.postMessage({ user: currentUser(), done });
  forgetMe(done);
}

function forgetMe(done: boolean): void {
  eraseKept();
  useAccess.setState({ refusal: done ? "erased" : "erasing" });
}

export function signOut(): void {
  inTab.set("token", undefined);
  for (const key of ["token", "token.tenant"]) inBrowser.set(key, undefined);
  adopt(undefined);
}

function adopt(token: string | undefined, tenant?: string): void {
  const [before, user] = [currentUser(), userOf(token, tenant)];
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
    const wanted = new URLSearchParams(location.search).get("as") ?? "";
    if (status.tokens === false && DEV_NAME.test(wanted)) return actAs(wanted);
    update({ ready: true, trouble: null, status, agents, tools, toolProblems: problems });
  } catch (error) {
    if (turn < applied || hasStatus(error, 401) || useAccess.getState().refusal) return;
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
      // Someone who is being erased may still read.
      if (!hasStatus(error, 422) && !hasStatus(error, 409)) throw error;
    }
  }
  update({ region });
}
