import { randomUUID } from "@ag-ui/client";
import { create } from "zustand";

// Those that end in a slash go on with an id.
const PATHS = {
  chat: "/threads/",
  event: "/calendar/events/",
  approvals: "/approvals",
  schedules: "/schedules",
  account: "/account",
  staff: "/staff",
  admin: "/admin",
};

export interface Route {
  page: keyof typeof PATHS;
  id: string;
}

export const pathOf = ({ page, id }: Route) => PATHS[page] + encodeURIComponent(id);

// Never stored: a duplicated tab gets a copy of the storage, and both would write to one thread.
let next = randomUUID();

/** The id of the chat at `/`, which has no message yet. */
export const newChatId = () => next;

function routeAt(path: string): Route | null {
  if (path === "/") return { page: "chat", id: next };
  const page = (Object.keys(PATHS) as Route["page"][]).find((name) =>
    PATHS[name].endsWith("/") ? path.startsWith(PATHS[name]) : path === PATHS[name],
  );
  try {
    return page ? { page, id: decodeURIComponent(path.slice(PATHS[page].length)) } : null;
  } catch {
    return null;
  }
}

const here = () => (routeAt(location.pathname) ?? routeAt("/")) as Route;

export const useRoute = create<Route>(here);

export function go(path: string): void {
  if (path !== location.pathname) history.pushState({ inside: true }, "", path);
  useRoute.setState(here());
}

/** Gives a new chat its own address, once it has a message. */
export function claim(id: string): void {
  if (next === id) next = randomUUID();
  if (location.pathname === "/" && useRoute.getState().id === id) {
    history.replaceState(history.state, "", pathOf({ page: "chat", id }));
  }
}

addEventListener("popstate", () => useRoute.setState(here()));

// A plain click on any link to one of our pages, a card's included, needs no reload.
addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a");
  const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!link || modified || link.origin !== location.origin || link.download || link.hash) return;
  if (routeAt(link.pathname)) {
    event.preventDefault();
    go(link.pathname);
  }
});
