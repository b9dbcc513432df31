/** One run's server-sent events as one unbroken response, however many connections that takes. */

import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type Patience, Retrier } from "./retry.js";

/** Connects, to the run's start or to just after an event. Null means that there is nothing to read. */
export type Connect = (lastEventId: string | undefined, signal: AbortSignal) => Promise<Response | null>;

export function unbroken(connect: Connect, patience: Patience, signal: AbortSignal): Response {
  const closed = new AbortController();
  const frames = framesOfRun(connect, patience, AbortSignal.any([signal, closed.signal]));
  const encoder = new TextEncoder();
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await frames.next();
      if (done) controller.close();
      else controller.enqueue(encoder.encode(`${value}\n\n`));
    },
    cancel: () => closed.abort(),
  });
  return new Response(body, { headers: { "Content-Type": "text/event-stream" } });
}

async function* framesOfRun(connect: Connect, patience: Patience, signal: AbortSignal) {
  const retrier = new Retrier(patience, signal);
  let lastEventId: string | undefined;
  for (;;) {
    const connection = new AbortController();
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const heard = () => {
      retrier.succeeded();
      clearTimeout(watchdog);
      const silence = new Error("The gateway's stream fell silent.");
      watchdog = setTimeout(() => connection.abort(silence), (patience.silenceSeconds ?? 45) * 1000);
    };
    try {
      // The watchdog starts with the response, since a large request may rightly take longer to send.
      const response = await connect(lastEventId, AbortSignal.any([signal, connection.signal]));
      if (!response?.body || response.status === 204) return retrier.succeeded();
      heard();
      for await (const { id, data } of wholeEvents(response.body, heard)) {
        lastEventId = id ?? lastEventId;
        yield `data: ${data}`;
        if (["RUN_FINISHED", "RUN_ERROR"].includes(JSON.parse(data).type)) return;
      }
      throw new Error("The gateway's stream closed before the run ended.");
    } catch (error) {
      await retrier.failed(error);
    } finally {
      clearTimeout(watchdog);
      connection.abort();
    }
  }
}

/** Half an event at the end of a cut connection is dropped, and comes whole on the next. */
async function* wholeEvents(body: ReadableStream<Uint8Array>, heard: () => void) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  const events: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (event) => events.push(event) });
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    heard();
    parser.feed(decoder.decode(read.value, { stream: true }));
    yield* events.splice(0);
  }
}
