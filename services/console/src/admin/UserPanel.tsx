import { Trash2 } from "lucide-react";
import { useCallback, useId, useState } from "react";
import { UsageView } from "../account/UsageView";
import { api, type UserChanges } from "../api";
import { DownloadButton } from "../cards/Files";
import { unmask } from "../format";
import { Confirm } from "../shell/Confirm";
import { Loading, Notice } from "../shell/controls";
import { useLoaded } from "../use-loaded";
import { explain, useWords } from "../words";

export function UserPanel({ id }: { id: string }) {
  const t = useWords();
  const field = useId();
  const { value: user, error, reload } = useLoaded(useCallback(() => api.admin.user(id), [id]));
  const [{ done, failure }, setNews] = useState<{ done?: string; failure?: string }>({});
  const [erasing, setErasing] = useState(false);
  const change = (changes: UserChanges) => {
    setNews({});
    api.admin.changeUser(id, changes).then(
      () => {
        setNews({ done: t.saved });
        reload();
      },
      (problem) => setNews({ failure: explain(problem) }),
    );
  };
  const erase = async () => {
    setNews({ done: (await api.admin.eraseUser(id)) ? t.userErased : t.userBeingErased });
    reload();
  };

  return (
    <>
      {user ? (
        <section className="card padded panel">
          <div className="row">
            <h2 className="card-title">
              <bdi>{unmask(id)}</bdi>
              <small>
                {[user.name && unmask(user.name), t.countChats(user.threads)].filter(Boolean).join(" · ")}
              </small>
            </h2>
            {user.suspended && <span className="tag failed">{t.suspendedTag}</span>}
            {user.erasing && <span className="tag waiting">{t.erasingTag}</span>}
          </div>
          <UsageView usage={user.usage} />
          <form
            className="filters offer"
            onSubmit={(event) => {
              event.preventDefault();
              const typed = new FormData(event.currentTarget).get("quota");
              change({ tokensPerDay: typed === "" ? null : Number(typed) });
            }}
          >
            <div className="field">
              <label htmlFor={field}>{t.tokensPerDay}</label>
              <input
                id={field}
                name="quota"
                type="number"
                min={0}
                step={1}
                placeholder={t.defaultQuota}
                defaultValue={user.tokensPerDay ?? ""}
              />
            </div>
            <button type="submit" className="button">
              {t.save}
            </button>
          </form>
          <div className="row offer choices">
            <button type="button" className="button" onClick={() => change({ suspended: !user.suspended })}>
              {user.suspended ? t.unsuspend : t.suspend}
            </button>
            <DownloadButton
              read={() => api.admin.exportUser(id)}
              name="sureloop-export.zip"
              label={t.exportData}
              explains
            />
            <button type="button" className="button" onClick={() => setErasing(true)}>
              <Trash2 />
              {t.eraseTheirs}…
            </button>
          </div>
        </section>
      ) : (
        <Loading error={error} onRetry={reload} />
      )}
      {done && <Notice tone="wait">{done}</Notice>}
      {failure && <Notice tone="bad">{failure}</Notice>}
      {erasing && (
        <Confirm
          question={t.eraseTheirsQuestion}
          warning={t.eraseTheirsWarning}
          word={id}
          action={t.eraseTheirs}
          onConfirm={erase}
          onClose={() => setErasing(false)}
        />
      )}
    </>
  );
}
