/** The user's threads, as far as they have been listed or searched for. */

import type { ThreadSummary } from "@sureloop/client";
import { create } from "zustand";
import { threads } from "./api";
import { oneAtATime } from "./one-at-a-time";
import { explain } from "./words";

interface View {
  query: string;
  archived: boolean;
  pages: number;
}

interface List {
  view: View;
  /** The view that `found` answers. Null until the first answer. */
  shown: View | null;
  found: ThreadSummary[];
  more: boolean;
  error: string | null;
}

export const useList = create<List>(() => ({
  view: { query: "", archived: false, pages: 1 },
  shown: null,
  found: [],
  more: false,
  error: null,
}));

export function changeView(changes: Partial<View>): void {
  useList.setState(({ view }) => ({ view: { ...view, pages: 1, ...changes } }));
  refreshList();
}

export const refreshList = oneAtATime(async () => {
  const { view } = useList.getState();
  try {
    // A search looks in the archive too.
    const shelves = view.query.trim() ? [false, true] : [view.archived];
    const lists = await Promise.all(shelves.map((archived) => read({ ...view, archived })));
    const found = lists.flatMap((list) => list.found);
    useList.setState({ shown: view, found, more: lists.some(({ more }) => more), error: null });
  } catch (error) {
    useList.setState({ error: explain(error) });
  }
});

async function read({ query, archived, pages }: View) {
  const found = new Map<string, ThreadSummary>();
  let cursor: string | null = "";
  for (let page = 0; cursor !== null && page < pages; page++) {
    const listed = await threads.list({ q: query, archived, cursor });
    for (const thread of listed.threads) found.set(thread.id, thread);
    cursor = listed.nextCursor as string | null;
  }
  return { found: [...found.values()], more: cursor !== null };
}
