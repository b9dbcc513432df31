import { Trash2 } from "lucide-react";
import { useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, hasStatus, type Note } from "../api";
import { usePart } from "../cards/Value";
import { moment, unmask } from "../format";
import { pathOf } from "../router";
import { ConfirmDeletion } from "../shell/Confirm";
import { IconButton, Loading, Notice } from "../shell/controls";
import { useLoaded } from "../use-loaded";
import { explain, useWords } from "../words";

const FIRST = 10;

/** What agents have been asked to remember about the user. */
export function Notes() {
  const t = useWords();
  const { value, error, reload } = useLoaded(api.notes);
  const heading = useRef<HTMLHeadingElement>(null);
  const [deleting, setDeleting] = useState<Note>();
  const [deleted, setDeleted] = useState<Note[]>([]);
  const [failure, setFailure] = useState<string>();
  const notes = value?.memories.filter(({ id }) => deleted.every((gone) => gone.id !== id));
  const [count, more] = usePart(notes?.length ?? 0, FIRST);
  const last = deleted.at(-1);
  const remove = async (note: Note) => {
    // An open dialog would keep the focus from moving on.
    flushSync(() => setDeleting(undefined));
    setFailure(undefined);
    try {
      await api.deleteNote(note.id).catch((problem) => hasStatus(problem, 404) || Promise.reject(problem));
      setDeleted((before) => [...before, note]);
      heading.current?.focus({ preventScroll: true });
    } catch (problem) {
      setFailure(explain(problem));
    }
  };

  return (
    <section className="card padded panel memories">
      <h2 className="card-title" ref={heading} tabIndex={-1}>
        {t.memories}
      </h2>
      {notes ? (
        <p className="faint">{notes.length ? t.memoriesHelp : t.noMemories}</p>
      ) : (
        <Loading error={error} onRetry={reload} />
      )}
      {failure && <Notice tone="bad">{failure}</Notice>}
      {notes && notes.length > 0 && (
        <ul>
          {notes.slice(0, count).map((note) => (
            <li key={note.id}>
              <div className="grow">
                <p id={note.id} className="text" dir="auto">
                  {unmask(note.text)}
                </p>
                <p className="byline">
                  <time dateTime={note.createdAt}>{moment(note.createdAt)}</time>
                  <a
                    className="link"
                    href={pathOf({ page: "chat", id: note.threadId })}
                    aria-describedby={note.id}
                  >
                    {t.openChat}
                  </a>
                </p>
              </div>
              <IconButton label={t.deleteMemory} aria-describedby={note.id} onClick={() => setDeleting(note)}>
                <Trash2 />
              </IconButton>
            </li>
          ))}
        </ul>
      )}
      {more}
      <p className="unseen" role="status">
        {last && t.wasDeleted(last.text)}
      </p>
      {deleting && (
        <ConfirmDeletion
          question={t.deleteMemoryQuestion}
          what={deleting.text}
          warning={t.deleteMemoryWarning}
          onConfirm={() => remove(deleting)}
          onClose={() => setDeleting(undefined)}
        />
      )}
    </section>
  );
}
