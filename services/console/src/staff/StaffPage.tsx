import { useCallback, useEffect, useState } from "react";
import { api, type Handover } from "../api";
import { moment, unmask } from "../format";
import { useSession } from "../session";
import { Loading, Notice } from "../shell/controls";
import { Page, type PageProps } from "../shell/Page";
import { explain, named, useWords } from "../words";
import { HandedThread } from "./HandedThread";

const POLL_MS = 3000;

export function StaffPage({ menu }: PageProps) {
  const t = useWords();
  const isStaff = useSession(({ status }) => status?.staff);
  return (
    <Page title={t.pages.staff} menu={menu} className="page staff">
      {isStaff ? <Desk /> : <Notice tone="bad">{t.notStaff}</Notice>}
    </Page>
  );
}

function Desk() {
  const t = useWords();
  const [pages, setPages] = useState(1);
  const [opened, setOpened] = useState<Handover>();
  const { threads, more, error, refresh } = useQueue(pages);
  const trouble = (error || !threads) && <Loading error={error} onRetry={refresh} />;
  if (opened) {
    const current = threads?.find(({ id }) => id === opened.id);
    return (
      <>
        {trouble}
        <HandedThread
          handover={current ?? opened}
          ended={!current}
          onChange={refresh}
          onClose={() => setOpened(undefined)}
        />
      </>
    );
  }
  return (
    <>
      <p className="faint">{t.staffHelp}</p>
      {trouble}
      {threads?.map((it) => (
        <button key={it.id} type="button" className="card padded handover" onClick={() => setOpened(it)}>
          <span className="row">
            <b className="grow">
              <bdi>{unmask(it.user)}</bdi>
            </b>
            <span className={it.awaitsReply ? "tag waiting" : "tag"}>
              {it.awaitsReply ? t.awaitsReply : t.replied}
            </span>
          </span>
          <span className="text" dir="auto">
            {unmask(it.reason)}
          </span>
          <small>{t.handedBy(named(t.agentNames, it.agent), moment(it.handedAt))}</small>
        </button>
      ))}
      {threads?.length === 0 && <p className="blank">{t.emptyQueue}</p>}
      {more && (
        <button type="button" className="button quiet" onClick={() => setPages(pages + 1)}>
          {t.showMore}
        </button>
      )}
    </>
  );
}

/** No event tells staff of another user's thread, so the list is asked for again. */
function useQueue(pages: number) {
  const [found, setFound] = useState<{ threads?: Handover[]; more?: boolean; error?: string }>({});
  const [round, setRound] = useState(0);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new round is a reason to ask again
  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const poll = async () => {
      if (!document.hidden) {
        const news = await readQueue(pages).catch((error) => ({ error: explain(error) }));
        if (!wanted) return;
        setFound((known) => ({ ...known, error: undefined, ...news }));
      }
      timer = setTimeout(poll, POLL_MS);
    };
    poll();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [pages, round]);
  return { ...found, refresh: useCallback(() => setRound((last) => last + 1), []) };
}

async function readQueue(pages: number) {
  const threads: Handover[] = [];
  let cursor: string | null = "";
  for (let page = 0; cursor !== null && page < pages; page++) {
    const listed = await api.staff.queue(cursor);
    threads.push(...listed.threads);
    cursor = listed.nextCursor as string | null;
  }
  return { threads, more: cursor !== null };
}
