/** The approvals that the user may decide, as far as they have been listed. */

import type { ApprovalStatus } from "@sureloop/client";
import { create } from "zustand";
import { api, type ListedApproval } from "../api";
import { oneAtATime } from "../one-at-a-time";
import { explain } from "../words";

export type Shelf = "waiting" | "decided";
/** `gone` is one that no longer waits, where no list says why. Its thread may have been deleted. */
export type Item = Omit<ListedApproval, "status"> & { status: ApprovalStatus | "gone" };

interface Inbox {
  /** Null while the page is closed, and only the count is wanted. */
  shelf: Shelf | null;
  pages: number;
  /** Null until the shelf has been read. */
  items: Item[] | null;
  more: boolean;
  waiting: { count: number; more: boolean };
  error: string | null;
}

export const useInbox = create<Inbox>(() => ({
  shelf: null,
  pages: 1,
  items: null,
  more: false,
  waiting: { count: 0, more: false },
  error: null,
}));

export function openShelf(shelf: Shelf | null): void {
  useInbox.setState({ shelf, pages: 1, items: null, more: false });
  if (shelf) refreshInbox();
}

export function showMore(): void {
  useInbox.setState(({ pages }) => ({ pages: pages + 1 }));
  refreshInbox();
}

export function amend(id: string, changes: Partial<Item>): void {
  useInbox.setState(({ items }) => ({
    items: items?.map((item) => (item.id === id ? { ...item, ...changes } : item)) ?? null,
  }));
}

export const refreshInbox = oneAtATime(async () => {
  const { shelf, pages, items } = useInbox.getState();
  try {
    const waiting = await read("waiting", shelf === "waiting" ? pages : 1);
    const left = items?.some(({ id, status }) => status === "waiting" && !waiting.found.has(id));
    const decided = shelf === "decided" ? await read(shelf, pages) : left ? await read("decided", 1) : null;
    useInbox.setState({ waiting: { count: waiting.found.size, more: waiting.more }, error: null });
    const now = useInbox.getState();
    if (now.shelf !== shelf) return;
    if (shelf === "waiting")
      useInbox.setState({ items: queued(now.items ?? [], waiting, decided), more: waiting.more });
    else if (decided) useInbox.setState({ items: [...decided.found.values()], more: decided.more });
  } catch (error) {
    useInbox.setState({ error: explain(error) });
  }
});

type Listing = Awaited<ReturnType<typeof read>>;

async function read(shelf: Shelf, pages: number) {
  const found = new Map<string, Item>();
  let cursor: string | null = "";
  for (let page = 0; cursor !== null && page < pages; page++) {
    const listed = await api.approvals(shelf, cursor);
    for (const item of listed.approvals) found.set(item.id, item);
    cursor = listed.nextCursor as string | null;
  }
  return { found, more: cursor !== null };
}

/**
 * The oldest first, and one that is decided keeps its place. Otherwise another's Approve button could slide
 * under the pointer, or a form could vanish as it is filled in.
 */
function queued(shown: Item[], waiting: Listing, decided: Listing | null): Item[] {
  const kept = shown.map((item): Item => {
    const fresh = waiting.found.get(item.id) ?? decided?.found.get(item.id);
    return fresh ?? (item.status === "waiting" && !waiting.more ? { ...item, status: "gone" } : item);
  });
  const known = new Set(shown.map(({ id }) => id));
  const added = [...waiting.found.values()].filter(({ id }) => !known.has(id)).reverse();
  const isEarlier = ({ requestedAt }: Item) => requestedAt < (shown[0]?.requestedAt ?? "");
  return [...added.filter(isEarlier), ...kept, ...added.filter((item) => !isEarlier(item))];
}
