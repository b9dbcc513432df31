import { Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api";
import { DownloadButton } from "../cards/Files";
import { eraseMe } from "../session";
import { Confirm } from "../shell/Confirm";
import { Loading } from "../shell/controls";
import { Page, type PageProps } from "../shell/Page";
import { useLoaded } from "../use-loaded";
import { useWords } from "../words";
import { Notes } from "./Notes";
import { UsageView } from "./UsageView";

export function AccountPage({ menu }: PageProps) {
  const t = useWords();
  const { value: usage, error, reload } = useLoaded(api.usage);
  const [deleting, setDeleting] = useState(false);
  return (
    <Page title={t.pages.account} menu={menu} className="page">
      <section className="card padded panel">
        <h2 className="card-title">{t.usage}</h2>
        {usage ? <UsageView usage={usage} /> : <Loading error={error} onRetry={reload} />}
      </section>
      <Notes />
      <section className="card padded panel">
        <h2 className="card-title">{t.yourData}</h2>
        <div className="row offer">
          <p className="grow faint">{t.exportHelp}</p>
          <DownloadButton read={api.exportMine} name="sureloop-export.zip" label={t.exportData} explains />
        </div>
        <div className="row offer">
          <p className="grow faint">{t.eraseHelp}</p>
          <button type="button" className="button" onClick={() => setDeleting(true)}>
            <Trash2 />
            {t.eraseMine}…
          </button>
        </div>
      </section>
      {deleting && (
        <Confirm
          question={t.eraseMineQuestion}
          warning={t.eraseMineWarning}
          word={t.eraseWord}
          action={t.eraseMine}
          onConfirm={eraseMe}
          onClose={() => setDeleting(false)}
        />
      )}
    </Page>
  );
}
