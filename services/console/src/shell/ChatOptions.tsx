import type { ThreadSummary } from "@sureloop/client";
import { Archive, ArchiveRestore, GitBranch, Trash2, X } from "lucide-react";
import { useState } from "react";
import { threads } from "../api";
import { deleteChat, forkChat } from "../chat/conversations";
import { explain, useWords } from "../words";
import { Dialog, IconButton, Notice } from "./controls";

const MAX_TITLE = 200;

/** With no `archived`, it is a chat that the server does not have, which can only be deleted. */
export type Chosen = Pick<ThreadSummary, "id" | "title"> & { archived?: boolean };

interface Props {
  thread: Chosen;
  onClose: () => void;
  /** Another chat has been opened. */
  onLeave?: () => void;
}

export function ChatOptions({ thread, onClose, onLeave }: Props) {
  const t = useWords();
  const { id, archived } = thread;
  const [title, setTitle] = useState(thread.title);
  const [deleting, setDeleting] = useState(archived === undefined);
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  const attempt = async (action: () => Promise<unknown>) => {
    if (busy) return;
    setState({ busy: true });
    try {
      await action();
      onClose();
    } catch (problem) {
      setState({ error: explain(problem) });
    }
  };
  /** A title that was typed is saved, whichever button follows. */
  const saveAnd = (action?: () => Promise<unknown>) =>
    attempt(async () => {
      if (title.trim() && title !== thread.title) await threads.rename(id, title);
      await action?.();
    });
  const failure = error && <Notice tone="bad">{error}</Notice>;

  if (deleting) {
    return (
      <Dialog key="delete" label={t.deleteQuestion} className="confirm" onClose={onClose}>
        <div>
          <h2>{t.deleteQuestion}</h2>
          <b>{thread.title || t.untitled}</b>
          <p>{t.deleteWarning}</p>
          {failure}
          <div className="row">
            <button type="button" className="button" onClick={onClose}>
              {t.cancel}
            </button>
            <button type="button" className="button danger" onClick={() => attempt(() => deleteChat(id))}>
              {t.delete}
            </button>
          </div>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog label={t.chatOptions} className="confirm options" onClose={onClose}>
      <div aria-busy={busy}>
        <h2>{t.chatOptions}</h2>
        <form
          className="field"
          onSubmit={(event) => {
            event.preventDefault();
            saveAnd();
          }}
        >
          <label htmlFor="chat-title">{t.chatTitle}</label>
          <input
            id="chat-title"
            dir="auto"
            autoComplete="off"
            required
            pattern=".*\S.*"
            maxLength={MAX_TITLE}
            value={title}
            onChange={({ target }) => setTitle(target.value)}
          />
          <button type="submit" className="button primary">
            {t.rename}
          </button>
        </form>
        {failure}
        <div className="row">
          <button
            type="button"
            className="button"
            onClick={() => saveAnd(() => threads.archive(id, !archived))}
          >
            {archived ? <ArchiveRestore /> : <Archive />}
            {archived ? t.unarchive : t.archive}
          </button>
          <button type="button" className="button" onClick={() => saveAnd(() => forkChat(id).then(onLeave))}>
            <GitBranch />
            {t.fork}
          </button>
          <button type="button" className="button" onClick={() => setDeleting(true)}>
            <Trash2 />
            {t.delete}…
          </button>
        </div>
        <IconButton label={t.close} onClick={onClose}>
          <X />
        </IconButton>
      </div>
    </Dialog>
  );
}
