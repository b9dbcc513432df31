import { words } from "../words";
import workletUrl from "./pcm.worklet.js?url";

export interface Microphone {
  stream: MediaStream;
  close(): void;
}

/** `onFrame` gets 100 ms of 16 kHz mono PCM16 at a time. Rejects with an error that a user can read. */
export async function openMicrophone(onFrame: (pcm: Int16Array<ArrayBuffer>) => void): Promise<Microphone> {
  const t = words();
  if (!navigator.mediaDevices) throw new Error(t.microphoneInsecure);
  // Made during the click, or Safari leaves it suspended.
  const context = new AudioContext();
  let stream: MediaStream | undefined;
  const close = () => {
    for (const track of stream?.getTracks() ?? []) track.stop();
    if (context.state !== "closed") context.close().catch(() => {});
  };
  try {
    await context.audioWorklet.addModule(workletUrl);
    stream = await navigator.mediaDevices.getUserMedia({ audio: { channelCount: 1 } });
    const node = new AudioWorkletNode(context, "pcm16", {
      numberOfOutputs: 0,
      channelCount: 1,
      channelCountMode: "explicit",
    });
    node.port.onmessage = ({ data }) => onFrame(data);
    context.createMediaStreamSource(stream).connect(node);
    return { stream, close };
  } catch (error) {
    close();
    throw new Error((error as Error).name === "NotAllowedError" ? t.microphoneRefused : t.microphoneMissing);
  }
}

const METER_BARS = 24;

/** The loudness of the latest frames, each from 0 to 1. */
export function withLevel(levels: number[], pcm: Int16Array): number[] {
  const peak = pcm.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  return [...levels, Math.sqrt(peak / 32768)].slice(-METER_BARS);
}

export const SILENCE: number[] = Array(METER_BARS).fill(0);

/** The frames as a file. */
export function wavOf(frames: Int16Array<ArrayBuffer>[]): Blob {
  const [rate, bytes] = [16_000, frames.reduce((sum, frame) => sum + frame.byteLength, 0)];
  const [pcm, mono, bytesPerSample] = [1, 1, 2];
  const header = [
    ...["RIFF", Uint32Array.of(36 + bytes), "WAVEfmt ", Uint32Array.of(16), Uint16Array.of(pcm, mono)],
    ...[Uint32Array.of(rate, rate * bytesPerSample), Uint16Array.of(bytesPerSample, 8 * bytesPerSample)],
    ...["data", Uint32Array.of(bytes)],
  ];
  return new Blob([...header, ...frames], { type: "audio/wav" });
}
