import { LoaderCircle, X } from "lucide-react";
import { useStore } from "zustand";
import { Attachment, Recording } from "../cards/Files";
import { IconButton } from "../shell/controls";
import { useWords } from "../words";
import type { Conversation } from "./conversation";
import { cancelUpload } from "./drafting";

/** What will go with the message that is being written. */
export function Attachments({ conversation }: { conversation: Conversation }) {
  const t = useWords();
  const draft = useStore(conversation.store, (state) => state.draft);
  const uploads = useStore(conversation.store, (state) => state.uploads);
  const { files, voice } = draft;
  if (!files.length && !uploads.length && !voice) return null;
  const remover = (label: string, remove: () => void) => (
    <IconButton label={label} className="remove" onClick={remove}>
      <X />
    </IconButton>
  );
  return (
    <ul className="attachments">
      {files.map((file) => (
        <li key={file.id}>
          <Attachment file={file} />
          {remover(t.remove(file.name ?? t.file), () =>
            conversation.set({ draft: { ...draft, files: files.filter((kept) => kept !== file) } }),
          )}
        </li>
      ))}
      {uploads.map((upload) => (
        <li key={upload.key} className="uploading">
          <LoaderCircle className="spin" role="img" aria-label={t.loading} />
          <span>{upload.file.name}</span>
          {remover(t.cancelUpload(upload.file.name), () => cancelUpload(conversation, upload))}
        </li>
      ))}
      {voice && (
        <li>
          <Recording {...voice} />
          {remover(t.removeRecording, () => conversation.set({ draft: { ...draft, voice: undefined } }))}
        </li>
      )}
    </ul>
  );
}
