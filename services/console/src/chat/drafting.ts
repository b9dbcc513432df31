/**
 * Gathering a message from what is typed, said and attached. All of it is kept with the thread and not with the
 * screen, and Send waits for what is still on its way.
 */

import { Problem } from "@sureloop/client";
import { api } from "../api";
import { answerWith } from "../approvals/answers";
import { useSession } from "../session";
import { explain, words } from "../words";
import type { Conversation } from "./conversation";
import { contentOf, isAssent, joined } from "./parts";
import { awaitsApproval, type Draft, isFilled, NO_DRAFT, type Upload } from "./thread-state";

const MAX_BYTES = 20 * 1024 * 1024;
const MAX_FILES = 10;
let uploadCount = 0;

export function addToDraft(
  conversation: Conversation,
  { text = "", files = [], voice }: Partial<Draft>,
): void {
  const { draft } = conversation.state;
  const kept = draft.files.filter(({ id }) => files.every((file) => file.id !== id));
  conversation.set({
    draft: { text: joined(draft.text, text), files: [...kept, ...files], voice: voice ?? draft.voice },
  });
}

export function addRecording(
  conversation: Conversation,
  recording: Blob,
  over?: (ok: boolean) => void,
): void {
  const reader = new FileReader();
  reader.onload = () => {
    const data = String(reader.result).split(",").at(-1) ?? "";
    addToDraft(conversation, { voice: { data, mimeType: recording.type.split(";")[0] || "audio/webm" } });
  };
  reader.onloadend = () => over?.(!reader.error);
  reader.readAsDataURL(recording);
}

export function submit(conversation: Conversation): void {
  conversation.set({ pendingSend: { sawApproval: conversation.state.interrupts.length > 0 } });
  sendIfReady(conversation);
}

/** Holds Send back while speech is being taken. Call the result when it is in the draft, or has failed. */
export function awaitSpeech(conversation: Conversation): (ok: boolean) => void {
  let over = false;
  conversation.set({ hearing: conversation.state.hearing + 1 });
  return (ok) => {
    if (over) return;
    over = true;
    conversation.set({ hearing: conversation.state.hearing - 1, ...(ok ? {} : { pendingSend: null }) });
    sendIfReady(conversation);
  };
}

/** As a message, speech would deny an approval that waits. So it goes no further than the box. */
export function heardDuringApproval(conversation: Conversation, text: string): void {
  if (!(awaitsApproval(conversation.state) && isAssent(text))) addToDraft(conversation, { text });
  conversation.set({ note: "pressApprove" });
}

/** Files are uploaded as they are added, so a bad one is refused before the message is sent. */
export async function attach(conversation: Conversation, files: File[]): Promise<void> {
  const t = words();
  if (!useSession.getState().status?.files) return conversation.set({ error: t.noFiles });
  const added = files.map((file) => ({ key: ++uploadCount, file, request: new AbortController() }));
  const errors = new Set<string>();
  conversation.set({ error: null, uploads: [...conversation.state.uploads, ...added] });
  for (const upload of added) {
    const { file, request } = upload;
    const known = errors.size;
    try {
      if (file.size > MAX_BYTES) errors.add(t.tooLarge(file.name));
      else if (conversation.state.draft.files.length >= MAX_FILES) errors.add(t.tooMany);
      else addToDraft(conversation, { files: [await api.upload(file, request.signal)] });
    } catch (error) {
      if (!request.signal.aborted) errors.add(`${file.name}: ${explain(error)}`);
    }
    if (errors.size > known) conversation.set({ error: [...errors].join(" "), pendingSend: null });
    conversation.set({ uploads: conversation.state.uploads.filter((other) => other !== upload) });
  }
  sendIfReady(conversation);
}

export function cancelUpload(conversation: Conversation, upload: Upload): void {
  upload.request.abort();
  conversation.set({
    uploads: conversation.state.uploads.filter((other) => other !== upload),
    pendingSend: null,
  });
}

function sendIfReady(conversation: Conversation): void {
  const { draft, uploads, hearing, pendingSend, interrupts } = conversation.state;
  if (!pendingSend || uploads.length || hearing) return;
  conversation.set({ pendingSend: null });
  if (!isFilled(draft)) return;
  const asked = interrupts.length > 0;
  if (asked && draft.voice) transcribe(conversation, draft.voice);
  else if (
    asked &&
    (!pendingSend.sawApproval || (awaitsApproval(conversation.state) && isAssent(draft.text)))
  )
    conversation.set({ note: "pressApprove" });
  else {
    const content = contentOf({ ...draft, text: draft.text.trim() });
    if (typeof content !== "string" || !answerWith(conversation, content)) conversation.send(content);
    conversation.set({ draft: NO_DRAFT });
  }
}

async function transcribe(conversation: Conversation, { mimeType, data = "" }: NonNullable<Draft["voice"]>) {
  const over = awaitSpeech(conversation);
  const dropRecording = () => conversation.set({ draft: { ...conversation.state.draft, voice: undefined } });
  try {
    const bytes = Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0));
    const { text } = await api.transcribe(new Blob([bytes], { type: mimeType }));
    dropRecording();
    heardDuringApproval(conversation, text);
  } catch (error) {
    if (error instanceof Problem && error.code === "no_speech") dropRecording();
    conversation.set({ error: explain(error) });
  }
  over(false);
}
