import { Download, FileX, LoaderCircle, X } from "lucide-react";
import { useEffect, useState } from "react";
import { api, type StoredFile } from "../api";
import { size, unmask } from "../format";
import { Dialog, IconButton, Notice } from "../shell/controls";
import { explain, named, useWords } from "../words";

export function Files({ files }: { files: StoredFile[] }) {
  if (!files.length) return null;
  return (
    <div className="files">
      {[...files.entries()].map(([place, file]) => (
        <Attachment key={place} file={file} />
      ))}
    </div>
  );
}

export function Attachment({ file }: { file: StoredFile }) {
  return isPicture(file) ? <Picture file={file} /> : <FileButton file={file} />;
}

const isPicture = ({ mimeType }: StoredFile) => /^image\/(jpeg|png)$/.test(mimeType);

export interface Undelivered {
  name?: string;
  code: string;
  message: string;
}

/** What a tool made. The user has no other copy, so a picture gets a download too. */
export function ToolFiles({ files, undelivered }: { files: StoredFile[]; undelivered: Undelivered[] }) {
  const t = useWords();
  return (
    <>
      {files.length > 0 && (
        <div className="files made">
          {[...files.entries()].map(([place, file]) => (
            <div key={place}>
              {isPicture(file) && <Picture file={file} />}
              <FileButton file={file} />
            </div>
          ))}
        </div>
      )}
      {[...undelivered.entries()].map(([place, { name, code, message }]) => (
        <p key={place} className="undelivered">
          <FileX />
          {t.notDelivered(
            unmask(name ?? t.file),
            named(t.fileRefusals, code, named(t.problems, code, message)),
          )}
        </p>
      ))}
    </>
  );
}

function FileButton({ file }: { file: StoredFile }) {
  const t = useWords();
  const name = unmask(file.name ?? (isPicture(file) ? t.image : t.file));
  const facts = [file.pages && t.countPages(file.pages), file.bytes && size(file.bytes)].filter(Boolean);
  return (
    <DownloadButton read={() => api.download(file.id)} name={name} label={name} facts={facts.join(" · ")} />
  );
}

export function DownloadButton({
  read,
  name,
  label,
  facts,
  explains = false,
}: {
  read: () => Promise<Blob>;
  name: string;
  label: string;
  /** These stay in view when a long label is cut. */
  facts?: string;
  /** The server's reason for a failure is meant for people. */
  explains?: boolean;
}) {
  const t = useWords();
  const [{ busy, failure }, setState] = useState<{ busy?: boolean; failure?: string }>({});
  const save = async () => {
    if (busy) return;
    setState({ busy: true });
    try {
      const href = URL.createObjectURL(await read());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      setState({});
    } catch (error) {
      setState({ failure: explain(error) });
    }
  };
  return (
    <>
      <button type="button" className="button file" aria-busy={busy} onClick={save}>
        {busy ? <LoaderCircle className="spin" /> : <Download />}
        <span>{failure && !explains ? t.fileGone : label}</span>
        {facts && !failure && <span className="facts"> · {facts}</span>}
      </button>
      {failure && explains && <Notice tone="bad">{failure}</Notice>}
    </>
  );
}

function Picture({ file }: { file: StoredFile }) {
  const t = useWords();
  const address = useAddress(file.id);
  const [large, setLarge] = useState(false);
  const name = file.name ?? t.image;
  if (address === null)
    return <DownloadButton read={() => api.download(file.id)} name={name} label={t.fileGone} />;
  return (
    <>
      <button type="button" className="picture" aria-label={name} onClick={() => setLarge(true)}>
        {address && <img src={address} alt={name} />}
      </button>
      {large && (
        <Dialog label={name} className="lightbox" onClose={() => setLarge(false)}>
          <IconButton label={t.close} onClick={() => setLarge(false)}>
            <X />
          </IconButton>
          <img src={address} alt={name} />
        </Dialog>
      )}
    </>
  );
}

export function Recording({ id, data }: { id?: string; data?: string }) {
  const t = useWords();
  const address = useAddress(id, data);
  if (address === null) return <small>{t.fileGone}</small>;
  // biome-ignore lint/a11y/useMediaCaption: the transcript stands beside it
  return <audio controls src={address} aria-label={t.voiceMessage} />;
}

/** A `blob:` address for a stored file or for base64. Undefined while it loads, and null if it cannot. */
function useAddress(id?: string, data?: string): string | null | undefined {
  const [address, setAddress] = useState<string | null>();
  useEffect(() => {
    const read = async () =>
      id ? api.download(id) : new Blob([Uint8Array.from(atob(data ?? ""), (byte) => byte.charCodeAt(0))]);
    let wanted = true;
    const made = read().then(URL.createObjectURL, () => null);
    made.then((found) => wanted && setAddress(found));
    return () => {
      wanted = false;
      made.then((found) => found && URL.revokeObjectURL(found));
    };
  }, [id, data]);
  return address;
}
