/** Records a voice message into the draft, where it joins what was typed and attached. */

import { useEffect, useRef, useState } from "react";
import type { Conversation } from "../chat/conversation";
import { addRecording, awaitSpeech, submit } from "../chat/drafting";
import { openMicrophone, SILENCE, withLevel } from "./microphone";

export interface RecordingSession {
  /** Zero until the microphone is open. */
  ms: number;
  levels: number[];
  held: boolean;
}

// A shorter press is a tap, after which recording goes on until the next one.
const HOLD_MS = 500;
const LONGEST_MS = 120_000;

export type Recorder = ReturnType<typeof useRecorder>;

export function useRecorder(conversation: Conversation) {
  const [session, setSession] = useState<RecordingSession | null>(null);
  const take = useRef<{ ms: number; stop?: (keep: boolean) => void }>(null);

  const end = (keep: boolean) => {
    take.current?.stop?.(keep);
    take.current = null;
    setSession(null);
  };

  const send = () => {
    if (take.current?.ms) submit(conversation);
    end(true);
  };

  const start = async (held: boolean) => {
    const mine: NonNullable<typeof take.current> = { ms: 0 };
    take.current = mine;
    setSession({ ms: 0, levels: SILENCE, held });
    try {
      const microphone = await openMicrophone((pcm) => {
        if (take.current !== mine) return;
        mine.ms += 100;
        setSession((now) => now && { ...now, ms: mine.ms, levels: withLevel(now.levels, pcm) });
        if (mine.ms >= LONGEST_MS) send();
      });
      if (take.current !== mine) return microphone.close();
      const recorder = new MediaRecorder(microphone.stream, { audioBitsPerSecond: 32_000 });
      const over = awaitSpeech(conversation);
      mine.stop = (keep) => {
        if (keep && mine.ms) recorder.ondataavailable = ({ data }) => addRecording(conversation, data, over);
        else over(keep);
        recorder.stop();
        microphone.close();
      };
      recorder.start();
    } catch (error) {
      conversation.set({ error: (error as Error).message });
      end(false);
    }
  };

  const latch = () => setSession((now) => now && { ...now, held: false });

  const release = () => {
    if (!session?.held) return;
    if ((take.current?.ms ?? 0) >= HOLD_MS) send();
    else latch();
  };

  // When the user leaves the chat, the recording waits in its draft.
  useEffect(
    () => () => {
      take.current?.stop?.(true);
      take.current = null;
    },
    [],
  );

  return { session, start, release, latch, send, finish: () => end(true), cancel: () => end(false) };
}
