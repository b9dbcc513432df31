import { type Card, readCard } from "@sureloop/client";
import { ArrowLeft } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import { api, hasStatus } from "../api";
import { go } from "../router";
import { Notice } from "../shell/controls";
import { Page } from "../shell/Page";
import { useWords } from "../words";
import { CardView } from "./CardView";

/** Where a calendar card's link leads. It shows the event as it is now, with no model involved. */
export function EventPage({ id, menu }: { id: string; menu: ReactNode }) {
  const t = useWords();
  const [{ card, gone, failed }, setFound] = useState<{
    card?: Card | null;
    gone?: boolean;
    failed?: boolean;
  }>({});
  const load = useCallback(() => {
    setFound({});
    api.callTool("calendar", "get_calendar_event", { event_id: id }).then(
      ({ content }) => setFound({ card: readCard(content), failed: !readCard(content) }),
      // The tool refuses only an id that it does not have, in words that are meant for a model.
      (problem) => setFound(hasStatus(problem, 422) ? { gone: true } : { failed: true }),
    );
  }, [id]);
  useEffect(load, [load]);

  return (
    <Page title={t.event} menu={menu} className="event-page">
      <button
        type="button"
        className="button quiet"
        onClick={() => (history.state?.inside ? history.back() : go("/"))}
      >
        <ArrowLeft />
        {t.back}
      </button>
      {card && <CardView card={{ ...card, actions: [] }} />}
      {gone && <Notice tone="bad">{t.eventGone}</Notice>}
      {failed && (
        <>
          <Notice tone="bad">{t.eventFailed}</Notice>
          <button type="button" className="button" onClick={load}>
            {t.tryAgain}
          </button>
        </>
      )}
      {!card && !gone && !failed && <p role="status">{t.loading}</p>}
    </Page>
  );
}
