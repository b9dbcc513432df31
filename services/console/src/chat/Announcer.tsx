import { useEffect, useState } from "react";
import { words } from "../words";
import type { Conversation } from "./conversation";
import { isQuestion } from "./thread-state";

/** Tells a screen reader how a run ended, once. A live transcript would read out every token. */
export function Announcer({ conversation }: { conversation: Conversation }) {
  const [news, setNews] = useState("");
  useEffect(
    () =>
      conversation.store.subscribe(({ status, interrupts, messages }, before) => {
        const last = messages.at(-1);
        // A run that the platform opened may have ended before this tab heard of it.
        const came =
          before.loaded &&
          status !== "running" &&
          last?.metadata?.origin &&
          last.id !== before.messages.at(-1)?.id;
        if ((status === before.status && !came) || !status) return;
        const t = words();
        if (status === "running") setNews(before.withStaff ? t.sending : t.working);
        else if (status === "waiting")
          setNews(
            [
              interrupts.every(isQuestion) ? t.question : t.needsApproval,
              ...interrupts.map(({ message }) => message),
            ].join(". "),
          );
        else if (before.status === "running" || came) {
          setNews(`${t.statuses[status]}. ${last?.role === "assistant" ? (last.content ?? "") : ""}`);
        }
      }),
    [conversation],
  );
  return (
    <p className="unseen" aria-live="polite" aria-atomic>
      {news}
    </p>
  );
}
