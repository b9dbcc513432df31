import { Plus } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { Loading } from "../shell/controls";
import { Page, type PageProps } from "../shell/Page";
import { useWords } from "../words";
import { hasDraft, ScheduleForm } from "./ScheduleForm";
import { ScheduleItem } from "./ScheduleItem";
import { refreshSchedules, useSchedules } from "./schedules";

const OVERDUE_MS = 2000;

export function SchedulesPage({ menu }: PageProps) {
  const t = useWords();
  const { items, error } = useSchedules();
  const [adding, setAdding] = useState(hasDraft);
  const [news, setNews] = useState("");
  const opener = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    refreshSchedules();
    // No event tells that a schedule has moved on to its next time, or was paused for failing.
    const timer = setInterval(() => {
      const isOverdue = useSchedules
        .getState()
        .items?.some(({ nextAt }) => Date.parse(nextAt ?? "") < Date.now());
      if (isOverdue && !document.hidden) refreshSchedules();
    }, OVERDUE_MS);
    return () => {
      clearInterval(timer);
      useSchedules.setState({ items: null, error: undefined });
    };
  }, []);
  // What had the focus has gone.
  const finish = (done: string) => {
    setNews(done);
    opener.current?.focus();
  };

  return (
    <Page title={t.pages.schedules} menu={menu} className="page schedules">
      <div className="row">
        <p className="grow faint">{t.schedulesHelp}</p>
        <button
          type="button"
          className="button"
          ref={opener}
          aria-expanded={adding}
          onClick={() => setAdding(true)}
        >
          <Plus />
          {t.newSchedule}
        </button>
      </div>
      <p className="unseen" role="status">
        {news}
      </p>
      {adding && (
        <ScheduleForm
          onClose={(made) => {
            setAdding(false);
            finish(made ? t.scheduleMade(made.message) : "");
          }}
        />
      )}
      {(error || !items) && <Loading error={error} onRetry={refreshSchedules} />}
      {items?.map((item) => (
        <ScheduleItem key={item.id} item={item} onDeleted={() => finish(t.wasDeleted(item.message))} />
      ))}
      {items?.length === 0 && !adding && <p className="blank">{t.noSchedules}</p>}
    </Page>
  );
}
