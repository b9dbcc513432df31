/** Server-sent events as one unbroken sequence, however many connections that takes. */

import { createParser, type EventSourceMessage } from "eventsource-parser";
import { type Patience, Retrier } from "./retry.js";

/** Connects, to the start or to just after an event. Null means that there is nothing to read. */
export type Connect = (lastEventId: string | undefined, signal: AbortSignal) => Promise<Response | null>;

// A connection that brings no event counts as working only once it has lasted this long.
const PROVEN_MS = 1000;

/** One run, as a response that ends with the run. */
export function unbroken(connect: Connect, patience: Patience, signal: AbortSignal): Response {
  const closed = new AbortController();
  const events = eventsOf(connect, patience, AbortSignal.any([signal, closed.signal]));
  const encoder = new TextEncoder();
  const body = new ReadableStream({
    async pull(controller) {
      let next = await events.next();
      while (next.value === "") next = await events.next();
      if (next.done) return controller.close();
      controller.enqueue(encoder.encode(`data: ${next.value}\n\n`));
      if (["RUN_FINISHED", "RUN_ERROR"].includes(JSON.parse(next.value).type)) await events.return();
    },
    cancel: () => closed.abort(),
  });
  return new Response(body, { headers: { "Content-Type": "text/event-stream" } });
}

/** Each event's data, which is empty for a keep-alive. It connects again whenever the stream closes. */
export async function* eventsOf(
  connect: Connect,
  patience: Patience,
  signal: AbortSignal,
): AsyncGenerator<string, void> {
  const retrier = new Retrier(patience, signal);
  let lastEventId: string | undefined;
  for (;;) {
    const connection = new AbortController();
    let watchdog: ReturnType<typeof setTimeout> | undefined;
    const expectMore = () => {
      clearTimeout(watchdog);
      const silence = new Error("The gateway's stream fell silent.");
      watchdog = setTimeout(() => connection.abort(silence), (patience.silenceSeconds ?? 45) * 1000);
    };
    try {
      // The watchdog starts with the response, since a large request may rightly take longer to send.
      const response = await connect(lastEventId, AbortSignal.any([signal, connection.signal]));
      retrier.connected();
      if (!response?.body || response.status === 204) return;
      const provenAt = Date.now() + PROVEN_MS;
      const heard = () => {
        if (Date.now() >= provenAt) retrier.succeeded();
        expectMore();
      };
      expectMore();
      for await (const { id, data } of wholeEvents(response.body, heard)) {
        if (data && id !== lastEventId) retrier.succeeded();
        lastEventId = id ?? lastEventId;
        yield data;
      }
      // A stream that was closed in good order after a while, as the gateway does, is no outage.
      if (Date.now() < provenAt) throw new Error("The gateway's stream closed before its end.");
      retrier.succeeded();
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
    // A keep-alive may carry an id, which the parser reports only for an event with data.
    parser.feed(decoder.decode(read.value, { stream: true }).replaceAll("\n: keep-alive\n", "\ndata:\n"));
    yield* events.splice(0);
  }
}
