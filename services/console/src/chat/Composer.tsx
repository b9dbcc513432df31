import { ArrowUp, AudioLines, Captions, LoaderCircle, Paperclip, Square } from "lucide-react";
import { type ClipboardEvent, type KeyboardEvent, useEffect, useLayoutEffect, useRef } from "react";
import { useStore } from "zustand";
import { useFreshOffer, useSession } from "../session";
import { IconButton } from "../shell/controls";
import { useLiveSpeech } from "../voice/use-live-speech";
import { useRecorder } from "../voice/use-recorder";
import { LiveBar, RecordButton, RecordingBar } from "../voice/VoiceControls";
import { useWords } from "../words";
import { Attachments } from "./Attachments";
import type { Conversation } from "./conversation";
import { attach, submit } from "./drafting";
import { focusMessageBox } from "./focus";
import { isSendKey } from "./keys";
import { awaitsApproval, isFilled } from "./thread-state";
import { useDrop } from "./use-drop";

export function Composer({ conversation }: { conversation: Conversation }) {
  const t = useWords();
  const draft = useStore(conversation.store, (state) => state.draft);
  const status = useStore(conversation.store, (state) => state.status);
  const approving = useStore(conversation.store, awaitsApproval);
  const asking = useStore(conversation.store, ({ interrupts }) => interrupts.length > 0);
  const takesFiles = useSession(({ status }) => status?.files);
  const hears = useSession(({ status }) => status?.speech.state !== "unavailable");
  const speechIsReady = useSession(({ status }) => status?.speech.state === "ready");
  const awaited = useStore(conversation.store, ({ uploads, hearing }) => uploads.length + hearing > 0);
  const pending = useStore(conversation.store, (state) => state.pendingSend !== null);
  const lastIsSpoken = useStore(conversation.store, ({ messages }) => {
    const content = messages.at(-1)?.content;
    return Array.isArray(content) && content.some(({ type }) => type === "audio");
  });
  const dragging = useDrop(conversation);
  const recorder = useRecorder(conversation);
  const live = useLiveSpeech(conversation);
  const box = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const filled = isFilled(draft) || awaited;
  const speaking = Boolean(live.session || recorder.session);

  // The first use of speech may start a model's download.
  useFreshOffer(!speechIsReady && (speaking || awaited || (lastIsSpoken && status === "running")));
  useEffect(focusMessageBox, []);
  // biome-ignore lint/correctness/useExhaustiveDependencies: each removes buttons, such as Stop, that may have had the focus
  useEffect(() => {
    if (document.activeElement === document.body) focusMessageBox();
  }, [status, speaking]);
  // biome-ignore lint/correctness/useExhaustiveDependencies: the height follows the text
  useLayoutEffect(() => {
    const area = box.current as HTMLElement;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight}px`;
  }, [draft.text]);

  const send = () => {
    submit(conversation);
    recorder.finish();
    if (live.session?.mode === "dictate") live.finish();
    box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    send();
  };
  const onPaste = (event: ClipboardEvent) => {
    const { files, types } = event.clipboardData;
    // Cells copied from a spreadsheet come with a picture of themselves. The text is what was meant.
    if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
    event.preventDefault();
    attach(conversation, [...files]);
  };

  return (
    <div className="composer">
      {dragging && <div className="drop">{t.dropHere}</div>}
      <Attachments conversation={conversation} />
      <textarea
        id="message"
        ref={box}
        rows={1}
        dir="auto"
        enterKeyHint="send"
        aria-label={t.message}
        placeholder={approving ? t.placeholderWaiting : asking ? t.placeholderAsking : t.placeholder}
        value={draft.text}
        onChange={({ target }) => conversation.set({ draft: { ...draft, text: target.value } })}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
      />
      <div className="tools">
        {live.session && <LiveBar session={live.session} onDone={live.finish} onCancel={live.close} />}
        {recorder.session && <RecordingBar session={recorder.session} onCancel={recorder.cancel} />}
        <div className="row grow" hidden={speaking}>
          {takesFiles && (
            <IconButton label={t.attach} onClick={() => picker.current?.click()}>
              <Paperclip />
            </IconButton>
          )}
          {hears && (
            <>
              <button type="button" className="button quiet mode" onClick={() => live.start("dictate")}>
                <Captions />
                <span>{t.dictate}</span>
              </button>
              <button type="button" className="button quiet mode" onClick={() => live.start("talk")}>
                <AudioLines />
                <span>{t.talk}</span>
              </button>
            </>
          )}
        </div>
        {hears && takesFiles && !live.session && !draft.voice && <RecordButton recorder={recorder} />}
        {status === "running" && (
          <IconButton label={t.stop} className="solid stop" onClick={() => conversation.stop()}>
            <Square />
          </IconButton>
        )}
        {!recorder.session && (filled || (status !== "running" && !speaking)) && (
          <IconButton
            label={pending ? t.sendPending : t.send}
            className="solid"
            disabled={!filled}
            onClick={pending ? () => conversation.set({ pendingSend: null }) : send}
          >
            {pending ? <LoaderCircle className="spin" /> : <ArrowUp />}
          </IconButton>
        )}
      </div>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          attach(conversation, [...(target.files ?? [])]);
          target.value = "";
        }}
      />
    </div>
  );
}
