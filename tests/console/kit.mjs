// Run by test_client_kit.py, which scripts the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import { isCard, Problem, readCard, readFailure, SureloopAgent, safeLink } from "@sureloop/client";

const ANSWER = "一二三 four 🙂 five six.";
const open = (config) =>
  new SureloopAgent({ baseUrl: process.env.GATEWAY, token: process.env.TOKEN, ...config });
const texts = (agent) => agent.messages.map(({ content }) => content);

function say(agent, content, parameters, subscriber) {
  agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
  return agent.runAgent(parameters, subscriber);
}

/** A fetch whose event streams pass only their first `bytes`, and then do as `fate` says. */
function cutting(bytes, fate) {
  return async (url, init) => {
    const response = await fetch(url, init);
    const kept = new Uint8Array(await response.arrayBuffer()).slice(0, bytes());
    const body = new ReadableStream({
      start(stream) {
        stream.enqueue(kept);
        init.signal.addEventListener("abort", () => stream.error(init.signal.reason));
      },
      pull: fate,
    });
    return new Response(body, response);
  };
}

for (const [name, fate] of Object.entries({
  "closes early": (stream) => stream.close(),
  breaks: (stream) => stream.error(new TypeError("reset")),
  "falls silent": () => {},
})) {
  test(`a stream that ${name} goes on with no gap or repeat`, async () => {
    const cuts = [10, 260, 170];
    const connection = [];
    const fetch = cutting(() => cuts.shift(), fate);
    const agent = open({ fetch, silenceSeconds: 0.1, onConnection: (up) => connection.push(up) });
    await say(agent, "count");
    assert.deepEqual(texts(agent), ["count", ANSWER]);
    assert.deepEqual(connection, [false, true, false, true, false, true]);
    assert.equal((await open({ threadId: agent.threadId }).history()).messages.length, 2);
  });
}

test("only what is new is sent, and a token is asked for each time", async () => {
  const sent = [];
  let asked = 0;
  const agent = open({
    token: async () => ++asked && process.env.TOKEN,
    fetch(url, init) {
      sent.push(JSON.parse(init.body).messages.map(({ content }) => content));
      return fetch(url, init);
    },
  }).clone();
  const tools = [{ name: "pick_colour", description: "Ask", parameters: { type: "object" } }];
  await say(agent, "one");
  await agent.runAgent();
  await say(agent, "pick", { tools });
  const toolCallId = agent.messages.at(-1).toolCalls[0].id;
  agent.addMessage({ id: "colour", role: "tool", toolCallId, content: "teal" });
  await agent.runAgent({ tools });
  assert.deepEqual(sent, [["one"], ["one"], ["pick"], ["teal"]]);
  assert.equal(asked, 4);
  assert.equal(texts(agent).at(-1), "Done.");
});

test("another agent restores a pending approval and answers it", async () => {
  const first = open();
  await first.restore();
  await first.connectAgent();
  await say(first, "book");
  const agent = open({ threadId: first.threadId });
  await agent.restore();
  const resume = agent.pendingInterrupts.map(({ id }) => ({
    interruptId: id,
    status: "resolved",
    payload: { approved: true },
  }));
  await agent.runAgent({ resume });
  const card = readCard(agent.messages.find(({ role }) => role === "tool").content);
  assert.ok(isCard(card, "calendar_card.v1"));
  assert.equal(card.data.title, "Meeting with Sam");
});

test("detaching leaves a run going, and another agent attaches and cancels it", async () => {
  const first = open();
  await say(first, "hang", {}, { onTextMessageContentEvent: () => void first.detachActiveRun() });
  assert.equal((await first.history()).status, "running");
  const agent = open({ threadId: first.threadId });
  agent.subscribe({ onTextMessageContentEvent: () => void agent.cancel() });
  await agent.restore();
  assert.deepEqual(
    texts(agent).map((text) => text.trim()),
    ["hang", "Well"],
  );
  assert.equal((await agent.history()).status, "cancelled");
});

test("an abort cancels a run that has yet to reach the gateway", async () => {
  const outage = [new Response("", { status: 503 })];
  const agent = open({
    fetch: async (url, init) => (url.endsWith("/run") && outage.pop()) || fetch(url, init),
  });
  const running = say(agent, "hang");
  agent.abortRun();
  await running;
  await open({ threadId: agent.threadId }).restore();
  assert.equal((await agent.history()).status, "cancelled");
});

test("a refusal is a problem at once, and an absent gateway an error in the end", async (t) => {
  t.mock.method(console, "error", () => {});
  await assert.rejects(
    say(open({ agent: "nobody" }), "hi"),
    (error) => error instanceof Problem && error.code === "unknown_agent",
  );
  const away = open({ patienceSeconds: 0.05, fetch: async () => new Response("<html>", { status: 502 }) });
  await assert.rejects(say(away, "hi"), { status: 502, code: "http_error" });
});

test("results are read with care", () => {
  for (const result of ["text", "null", "[]", '{"type":"x"}', undefined])
    assert.equal(readCard(result), null);
  assert.deepEqual(readFailure('{"error":{"code":"denied","message":"No."}}'), {
    code: "denied",
    message: "No.",
  });
  const actions = [
    { type: "link", label: "x", target: " java\tscript:alert(1)" },
    null,
    { type: "run", label: "x" },
  ];
  assert.deepEqual(readCard({ type: "a.v1", version: "v1", data: 1, actions }).actions, []);
  assert.deepEqual(["/a", "mailto:a@example.com", "data:,x"].map(safeLink), [
    "/a",
    "mailto:a@example.com",
    null,
  ]);
});

test("an event of several MiB is read whole", async () => {
  const messages = [{ id: "m", role: "assistant", content: "字".repeat(2 ** 21) }];
  const ids = { threadId: "t", runId: "r" };
  const events = [
    { type: "RUN_STARTED", ...ids },
    { type: "MESSAGES_SNAPSHOT", messages },
    { type: "RUN_FINISHED", ...ids },
  ];
  const sent = Buffer.from(
    events.map((event, id) => `id: ${id}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
  );
  function* pieces() {
    for (let at = 0; at < sent.length; at += 65536) yield sent.subarray(at, at + 65536);
  }
  const agent = open({ fetch: async () => new Response(ReadableStream.from(pieces())) });
  await say(agent, "hi");
  assert.ok(texts(agent).includes(messages[0].content));
});
