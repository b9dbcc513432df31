/** The user's schedules, while their page is open. */

import type { Schedule } from "@sureloop/client";
import { create } from "zustand";
import { schedules } from "../api";
import { oneAtATime } from "../one-at-a-time";
import { useRoute } from "../router";
import { explain } from "../words";

/** `items` is null until they have been read. */
export const useSchedules = create<{ items: Schedule[] | null; error?: string }>(() => ({ items: null }));

export const refreshSchedules = oneAtATime(async () => {
  if (useRoute.getState().page !== "schedules") return;
  try {
    // A user may have only so many, so all are read.
    const items: Schedule[] = [];
    let cursor: string | null = "";
    while (cursor !== null) {
      const page = await schedules.list({ cursor });
      items.push(...page.schedules);
      cursor = page.nextCursor as string | null;
    }
    useSchedules.setState({ items, error: undefined });
  } catch (error) {
    useSchedules.setState({ error: explain(error) });
  }
});
