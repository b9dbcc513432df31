import { ArrowUp, Mic, X } from "lucide-react";
import { clock } from "../format";
import { IconButton, useEscape } from "../shell/controls";
import { useWords } from "../words";
import type { LiveSession } from "./use-live-speech";
import type { Recorder, RecordingSession } from "./use-recorder";

/** Hold and release, or press twice, which is also how a keyboard or a screen reader does it. */
export function RecordButton({ recorder }: { recorder: Recorder }) {
  const t = useWords();
  const { session } = recorder;
  const latched = session && !session.held;
  return (
    <IconButton
      label={latched ? t.sendRecording : t.record}
      className={session ? "record solid" : "record"}
      onPointerDown={(event) => {
        if (event.button !== 0) return;
        event.currentTarget.setPointerCapture(event.pointerId);
        if (session) recorder.send();
        else recorder.start(true);
      }}
      onPointerUp={recorder.release}
      onPointerCancel={recorder.latch}
      onContextMenu={(event) => event.preventDefault()}
      onClick={({ detail }) => detail === 0 && (session ? recorder.send() : recorder.start(false))}
    >
      {latched ? <ArrowUp /> : <Mic />}
    </IconButton>
  );
}

export function RecordingBar({ session, onCancel }: { session: RecordingSession; onCancel: () => void }) {
  const t = useWords();
  useEscape(onCancel);
  return (
    <div className="voice">
      <IconButton label={t.discard} onClick={onCancel}>
        <X />
      </IconButton>
      <Meter levels={session.levels} />
      <span role="timer">{clock(session.ms)}</span>
      <span role="status" className="heard">
        {!session.ms ? t.connecting : session.held ? t.releaseToSend : t.recording}
      </span>
    </div>
  );
}

export function LiveBar({
  session,
  onDone,
  onCancel,
}: {
  session: LiveSession;
  onDone: () => void;
  onCancel: () => void;
}) {
  const t = useWords();
  const finishing = session.phase === "finishing";
  useEscape(onDone);
  return (
    <div className="voice">
      <Meter levels={session.levels.slice(-8)} />
      <span className="unseen" role="status">
        {t[session.phase]}
      </span>
      <span className={session.partial ? "heard partial" : "heard"}>
        {session.partial || t[session.phase]}
      </span>
      {/* biome-ignore lint/a11y/noAutofocus: it replaces the button that had the focus */}
      <button type="button" className="button" autoFocus onClick={finishing ? onCancel : onDone}>
        {finishing ? t.cancel : t.done}
      </button>
    </div>
  );
}

function Meter({ levels }: { levels: number[] }) {
  const bars = levels.map((level, index) => `M${index * 4 + 2} ${12 - level * 10}v${level * 20 + 0.1}`);
  return (
    <svg className="meter" width={levels.length * 4} height={24} aria-hidden="true">
      <path d={bars.join("")} />
    </svg>
  );
}
