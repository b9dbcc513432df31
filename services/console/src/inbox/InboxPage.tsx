import { useEffect } from "react";
import { Loading, Segments } from "../shell/controls";
import { Page, type PageProps } from "../shell/Page";
import { useWords } from "../words";
import { InboxItem } from "./InboxItem";
import { openShelf, refreshInbox, showMore, useInbox } from "./inbox";

export function InboxPage({ menu }: PageProps) {
  const t = useWords();
  const { shelf, items, more, waiting, error } = useInbox();
  useEffect(() => {
    openShelf("waiting");
    return () => openShelf(null);
  }, []);
  const earlier = more && (
    <button type="button" className="button quiet earlier" onClick={showMore}>
      {t.earlierApprovals}
    </button>
  );
  return (
    <Page title={t.pages.approvals} menu={menu} className="page inbox">
      <div className="row">
        <Segments names={t.shelves} chosen={shelf} onChoose={openShelf} />
        <p className="faint count" role="status">
          {waiting.count > 0 && t.countWaiting(`${waiting.count}${waiting.more ? "+" : ""}`)}
        </p>
      </div>
      {error && <Loading error={error} onRetry={refreshInbox} />}
      {shelf === "waiting" && earlier}
      {items?.map((item) => (
        <InboxItem key={item.id} item={item} />
      ))}
      {shelf === "decided" && earlier}
      {!items?.length && !error && (
        <p className="blank">{items && shelf ? t.emptyShelves[shelf] : t.loading}</p>
      )}
    </Page>
  );
}
