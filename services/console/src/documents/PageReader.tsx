/** A document's pages, as the model reads them. They are outside content, and are drawn as text. */

import type { Citation } from "@sureloop/client";
import { ChevronLeft, ChevronRight, X } from "lucide-react";
import { Fragment, useCallback, useLayoutEffect, useRef, useState } from "react";
import { api, type DocumentPage } from "../api";
import { DownloadButton } from "../cards/Files";
import { unmask } from "../format";
import { Dialog, IconButton, Loading, Notice } from "../shell/controls";
import { useLoaded } from "../use-loaded";
import { useWords } from "../words";
import { spansOf } from "./marking";

interface Props {
  id: string;
  name: string;
  first: number;
  citations: Citation[];
  onClose: () => void;
}

export function PageReader({ id, name, first, citations, onClose }: Props) {
  const t = useWords();
  const [number, setNumber] = useState(first);
  const { value: page, error, reload } = useLoaded(useCallback(() => api.page(id, number), [id, number]));
  // Kept while the next page loads.
  const [pages, setPages] = useState<number>();
  if (page && page.pages !== pages) setPages(page.pages);
  const quotes = citations.filter((cited) => cited.page === number).map(({ quote }) => quote);
  const turner = (label: string, to: number, Icon: typeof X) => {
    const exists = to >= 1 && to <= (pages ?? 0);
    // Not `disabled`, which would drop the focus at the last page.
    return (
      <IconButton label={label} aria-disabled={!exists} onClick={() => exists && setNumber(to)}>
        <Icon />
      </IconButton>
    );
  };

  return (
    <Dialog label={name} className="reader" onClose={onClose}>
      <div>
        <header>
          <h2 className="card-title grow">
            <bdi>{name}</bdi>
          </h2>
          <IconButton label={t.close} onClick={onClose}>
            <X />
          </IconButton>
        </header>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
        <section key={number} aria-label={t.pageNumber(number)} tabIndex={0}>
          {page && <Text page={page} quotes={quotes} />}
          {page === undefined && <Loading error={error} onRetry={reload} />}
          {page === null && (
            <>
              <Notice tone="bad">{t.documentGone}</Notice>
              <Quoted quotes={quotes} />
            </>
          )}
        </section>
        {page !== null && (
          <footer className="row">
            {turner(t.previousPage, number - 1, ChevronLeft)}
            <span role="status">{pages ? t.pageOf(number, pages) : t.pageNumber(number)}</span>
            {turner(t.nextPage, number + 1, ChevronRight)}
            <DownloadButton read={() => api.download(id)} name={name} label={t.download} />
          </footer>
        )}
      </div>
    </Dialog>
  );
}

function Text({ page: { text, scan }, quotes }: { page: DocumentPage; quotes: string[] }) {
  const t = useWords();
  const box = useRef<HTMLParagraphElement>(null);
  const spans = spansOf(quotes, text);
  useLayoutEffect(() => {
    box.current?.querySelector("mark")?.scrollIntoView({ block: "center" });
  }, []);
  return (
    <>
      {scan && <Notice tone="wait">{t.scannedPage}</Notice>}
      {!scan && !text.trim() && <p className="blank">{t.blankPage}</p>}
      {quotes.length > 0 && !spans.length && <Quoted quotes={quotes} />}
      <p className="text" dir="auto" ref={box}>
        {spans.map(([start, end], place) => (
          <Fragment key={start}>
            {unmask(text.slice(spans[place - 1]?.[1] ?? 0, start))}
            <mark>{unmask(text.slice(start, end))}</mark>
          </Fragment>
        ))}
        {unmask(text.slice(spans.at(-1)?.[1] ?? 0))}
      </p>
    </>
  );
}

/** For when the page cannot show them. */
function Quoted({ quotes }: { quotes: string[] }) {
  const t = useWords();
  return quotes.map((quote) => (
    <p key={quote} className="faint">
      {t.quoted(unmask(quote))}
    </p>
  ));
}
