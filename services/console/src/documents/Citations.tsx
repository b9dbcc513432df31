/** The pages that an answer quotes. */

import type { Message } from "@ag-ui/client";
import type { Citation } from "@sureloop/client";
import { FileText } from "lucide-react";
import { useCallback, useState } from "react";
import { api, type StoredFile } from "../api";
import { unmask } from "../format";
import { useLoaded } from "../use-loaded";
import { useWords } from "../words";
import { PageReader } from "./PageReader";

export function Citations({ citations, messages }: { citations: Citation[]; messages: Message[] }) {
  const t = useWords();
  const files: StoredFile[] = messages.flatMap(({ metadata }) => metadata?.files ?? []);
  return (
    <ul className="citations" aria-label={t.sources}>
      {[...new Set(citations.map(({ fileId }) => fileId))].map((id) => (
        <Source
          key={id}
          id={id}
          file={files.find((file) => file.id === id)}
          citations={citations.filter(({ fileId }) => fileId === id)}
        />
      ))}
    </ul>
  );
}

function Source({ id, file, citations }: { id: string; file?: StoredFile; citations: Citation[] }) {
  const t = useWords();
  const [opened, setOpened] = useState<number>();
  // The message that brought the file may be on a page of history that is not loaded.
  const isKnown = Boolean(file);
  const asked = useLoaded(useCallback(async () => (isKnown ? undefined : api.fileName(id)), [id, isKnown]));
  const name = unmask(file?.name ?? asked.value ?? t.document);
  const pages = [...new Set(citations.map(({ page }) => page))];
  return pages.map((page) => (
    <li key={page}>
      <button type="button" className="button file" aria-haspopup="dialog" onClick={() => setOpened(page)}>
        <FileText />
        <span>{name}</span> <small>{t.pageNumber(page)}</small>
      </button>
      {opened === page && (
        <PageReader
          id={id}
          name={name}
          first={page}
          citations={citations}
          onClose={() => setOpened(undefined)}
        />
      )}
    </li>
  ));
}
