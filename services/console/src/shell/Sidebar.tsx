import { Languages, LogOut, Plus, SunMoon, Trash2 } from "lucide-react";
import { useState } from "react";
import { api, hasStatus, type ThreadSummary, useAccess } from "../api";
import { forget } from "../chat/conversation";
import { type Preferences, usePreferences } from "../preferences";
import { go, pathOf, useRoute } from "../router";
import { showMoreThreads, signOut, threadsChanged, useSession } from "../session";
import { explain, useWords } from "../words";
import { Dialog, IconButton, Mark, Notice } from "./controls";

export function Sidebar({ onLeave }: { onLeave: () => void }) {
  const t = useWords();
  const threads = useSession((session) => session.threads);
  const more = useSession((session) => session.moreThreads);
  const current = useRoute((route) => route.id);
  const [toDelete, setToDelete] = useState<ThreadSummary>();
  const isToday = ({ updatedAt }: ThreadSummary) =>
    new Date(updatedAt).toDateString() === new Date().toDateString();
  const groups = [
    { name: t.today, members: threads.filter(isToday) },
    { name: t.earlier, members: threads.filter((thread) => !isToday(thread)) },
  ].filter(({ members }) => members.length);

  return (
    <nav className="sidebar" aria-label={t.chats}>
      <p className="brand">
        <Mark />
        Sureloop
      </p>
      <a className="button new" href="/" onClick={onLeave}>
        <Plus />
        {t.newChat}
      </a>
      <div className="threads">
        {groups.map(({ name, members }) => (
          <div key={name}>
            <p className="eyebrow">{name}</p>
            <ul aria-label={name}>
              {members.map((thread) => (
                <li key={thread.id}>
                  <a
                    href={pathOf({ page: "chat", id: thread.id })}
                    aria-current={thread.id === current ? "page" : undefined}
                    onClick={onLeave}
                  >
                    <span>{thread.title || t.untitled}</span>
                    {["running", "waiting"].includes(thread.status) && (
                      <i
                        className={`dot ${thread.status}`}
                        role="img"
                        aria-label={t.statuses[thread.status]}
                      />
                    )}
                  </a>
                  <IconButton
                    label={t.deleteChat(thread.title || t.untitled)}
                    onClick={() => setToDelete(thread)}
                  >
                    <Trash2 />
                  </IconButton>
                </li>
              ))}
            </ul>
          </div>
        ))}
        {!threads.length && <p className="faint">{t.noChats}</p>}
        {more && (
          <button type="button" className="button quiet" onClick={showMoreThreads}>
            {t.showMore}
          </button>
        )}
      </div>
      <Settings />
      {toDelete && <ConfirmDelete thread={toDelete} onClose={() => setToDelete(undefined)} />}
    </nav>
  );
}

function Settings() {
  const t = useWords();
  const { language, theme } = usePreferences();
  const signedIn = useAccess((access) => Boolean(access.token));
  const choose = (key: keyof Preferences) => (event: { target: { value: string } }) =>
    usePreferences.setState({ [key]: event.target.value });
  return (
    <div className="settings">
      <label className="picker">
        <Languages />
        <select aria-label={t.language} title={t.language} value={language} onChange={choose("language")}>
          <option value="auto">{t.auto}</option>
          <option value="en" lang="en">
            English
          </option>
          <option value="zh" lang="zh-CN">
            中文
          </option>
        </select>
      </label>
      <label className="picker">
        <SunMoon />
        <select aria-label={t.theme} title={t.theme} value={theme} onChange={choose("theme")}>
          {(["auto", "light", "dark"] as const).map((name) => (
            <option key={name} value={name}>
              {t[name]}
            </option>
          ))}
        </select>
      </label>
      {signedIn && (
        <IconButton label={t.signOut} onClick={signOut}>
          <LogOut />
        </IconButton>
      )}
    </div>
  );
}

function ConfirmDelete({ thread, onClose }: { thread: ThreadSummary; onClose: () => void }) {
  const t = useWords();
  const [{ busy, error }, setState] = useState<{ busy?: boolean; error?: string }>({});
  const erase = async () => {
    setState({ busy: true });
    try {
      await api.deleteThread(thread.id);
    } catch (problem) {
      if (!hasStatus(problem, 404)) return setState({ error: explain(problem) });
    }
    if (useRoute.getState().id === thread.id) go("/");
    forget(thread.id);
    threadsChanged();
    onClose();
  };
  return (
    <Dialog label={t.deleteQuestion} className="confirm" onClose={onClose}>
      <div>
        <h2>{t.deleteQuestion}</h2>
        <b>{thread.title || t.untitled}</b>
        <p>{t.deleteWarning}</p>
        {error && <Notice tone="bad">{error}</Notice>}
        <div className="row">
          <button type="button" className="button" onClick={onClose}>
            {t.cancel}
          </button>
          <button type="button" className="button danger" disabled={busy} onClick={erase}>
            {t.delete}
          </button>
        </div>
      </div>
    </Dialog>
  );
}
