// Run by test_client_kit.py, which scripts the model.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  Approvals,
  Gateway,
  isCard,
  Problem,
  readCard,
  readFailure,
  SureloopAgent,
  safeLink,
  Threads,
} from "@sureloop/client";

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

/** An agent that keeps each request's body, and counts the snapshots that it got. */
function recorded(config) {
  const log = { bodies: [], snapshots: 0 };
  const agent = open({
    ...config,
    fetch(url, init) {
      if (url.endsWith("/run")) log.bodies.push(JSON.parse(init.body));
      return fetch(url, init);
    },
  });
  agent.subscribe({ onMessagesSnapshotEvent: () => void log.snapshots++ });
  return [agent, log];
}

const said = (messages) => messages.filter(({ role }) => role === "user").map(({ content }) => content);
const approving = (agent) => ({
  resume: agent.pendingInterrupts.map(({ id }) => ({
    interruptId: id,
    status: "resolved",
    payload: { approved: true },
  })),
});

async function agrees(agent, ...questions) {
  const { messages } = await agent.history();
  assert.deepEqual(said(messages), questions);
  assert.deepEqual(
    agent.messages.map(({ id }) => id),
    messages.map(({ id }) => id),
  );
}

test("a client that is behind catches up, and one that is not gets no snapshot", async () => {
  const [agent, log] = recorded();
  await say(agent, "one");
  await say(agent, "book");
  await agent.runAgent(approving(agent));
  // A page that holds only the newest turn is not behind, and has edited nothing.
  agent.setMessages(agent.messages.slice(2));
  await say(agent, "two");
  assert.equal(log.snapshots, 0);
  await say(open({ threadId: agent.threadId }), "elsewhere");
  await say(agent, "three");
  await agrees(agent, "one", "book", "two", "elsewhere", "three");
  agent.setMessages([]);
  await say(agent, "four");
  await agrees(agent, "one", "book", "two", "elsewhere", "three", "four");
  assert.ok(log.bodies.every(({ messages }) => messages.length <= 1));
  assert.ok(log.bodies.every(({ forwardedProps }) => forwardedProps.onDisconnect === "continue"));
});

test("an edit replaces its turn and the later ones, however it was made", async (t) => {
  t.mock.method(console, "error", () => {});
  const agent = open();
  for (const text of ["one", "two", "book"]) await say(agent, text);
  await assert.rejects(agent.edit(agent.messages[2].id, ""), { code: "invalid_input" });
  await agrees(agent, "one", "two", "book");
  await agent.edit(agent.messages[2].id, "by method");
  await agrees(agent, "one", "by method");
  const oldBranch = [...agent.messages];
  agent.messages = agent.messages.slice(0, 2);
  await say(agent, "by cutting");
  await agrees(agent, "one", "by cutting");
  agent.messages = oldBranch;
  await say(agent, "on an old branch");
  await agrees(agent, "one", "by cutting", "on an old branch");
  agent.messages[0].content = "in place";
  await agent.runAgent();
  await agrees(agent, "in place");
});

test("regenerating gives one new answer, and repeats no call", async () => {
  const tools = [{ name: "pick_colour", description: "Ask", parameters: { type: "object" } }];
  const agent = open();
  async function changesOnlyTheAnswer(parameters) {
    const before = agent.messages.map(({ id }) => id);
    await agent.regenerate(parameters);
    const after = agent.messages.map(({ id }) => id);
    assert.deepEqual(after.slice(0, -1), before.slice(0, -1));
    assert.notEqual(after.at(-1), before.at(-1));
  }
  await say(agent, "one");
  await changesOnlyTheAnswer();
  await say(agent, "book");
  await agent.runAgent(approving(agent));
  await changesOnlyTheAnswer();
  await say(agent, "pick", { tools });
  const toolCallId = agent.messages.at(-1).toolCalls[0].id;
  agent.addMessage({ id: "colour", role: "tool", toolCallId, content: "teal" });
  await agent.runAgent({ tools });
  await changesOnlyTheAnswer({ tools });
  await agrees(agent, "one", "book", "pick");
  await agent.regenerate({ messageId: agent.messages[1].id });
  await agrees(agent, "one");
});

test("a message goes through after an approval that was ignored, or whose run failed", async () => {
  const agent = open();
  await say(agent, "book");
  await say(agent, "book, then fail");
  const failures = [];
  await agent.runAgent(approving(agent), { onRunErrorEvent: ({ event }) => void failures.push(event.code) });
  assert.deepEqual([failures, agent.pendingInterrupts], [["model_failed"], []]);
  await say(agent, "next");
  await agrees(agent, "book", "book, then fail", "next");
});

test("restoring brings the shared state, and a throwaway run leaves no thread", async () => {
  const page = { messages: [], status: "completed", interrupts: [], state: { cart: 2 }, nextCursor: null };
  const restored = open({ fetch: async () => Response.json(page) });
  await restored.restore();
  assert.deepEqual(restored.state, { cart: 2 });
  const agent = open();
  await say(agent, "suggest", { forwardedProps: { ephemeral: true } });
  assert.deepEqual([texts(agent).at(-1), (await agent.history()).status], [ANSWER, null]);
});

test("patience runs out on a stream that opens and closes at once", async (t) => {
  t.mock.method(console, "error", () => {});
  const agent = open({ patienceSeconds: 0.3, fetch: async () => new Response(": keep-alive\n\n") });
  await assert.rejects(say(agent, "hi"), /closed before its end/);
});

test("threads are found, changed and watched, also across a lost connection", async () => {
  const agent = open();
  const id = agent.threadId;
  let line = new AbortController();
  let outage;
  const threads = new Threads({
    baseUrl: process.env.GATEWAY,
    token: process.env.TOKEN,
    async fetch(url, init) {
      if (!url.endsWith("/v1/me/events")) return fetch(url, init);
      await outage;
      return fetch(url, { ...init, signal: AbortSignal.any([init.signal, line.signal]) });
    },
  });
  let heard;
  let stop;
  const change = (threadId, status) =>
    new Promise((resolve) => {
      heard = (it) => it.threadId === threadId && it.status === status && resolve();
    });
  const completed = change(id, "completed");
  await new Promise((onReady) => {
    stop = threads.watch((it) => heard(it), { onReady });
  });
  line.abort();
  line = new AbortController();
  outage = say(agent, "预订 & oolong");
  await completed;

  assert.equal((await threads.rename(id, "Tea")).title, "Tea");
  await threads.feedback(id, agent.messages[1].id, { rating: "up" });
  assert.deepEqual((await agent.history()).messages[1].metadata.feedback, { rating: "up" });
  const copy = await agent.threads.fork(id);
  await threads.archive(id);
  const found = async (query) => (await threads.list(query)).threads.map((thread) => thread.id);
  assert.deepEqual(await found({ q: "预订 & oolong", cursor: null }), [copy.id]);
  assert.deepEqual(await found({ archived: true }), [id]);
  await Promise.all([change(copy.id, "deleted"), threads.delete(copy.id)]);
  await assert.rejects(threads.get(copy.id), { code: "thread_not_found" });
  stop();

  const stranger = new Threads({ baseUrl: process.env.GATEWAY, token: "expired" });
  assert.equal((await new Promise((onError) => stranger.watch(() => {}, { onError }))).status, 401);
});

test("a manager hears of a call and approves it, and the platform's run reaches a watching agent", async () => {
  const manager = { baseUrl: process.env.GATEWAY, token: process.env.MANAGER_TOKEN };
  const [agent, inbox] = [open({ agent: "shop" }), new Approvals(manager)];
  const stops = [];
  const requested = new Promise((onApproval) => {
    const onReady = () => stops.push(say(agent, "credit"));
    stops.push(new Threads(manager).watch(assert.fail, { onApproval, onReady }));
  });
  const { type, id } = await requested;
  await stops.pop();
  assert.deepEqual([type, (await inbox.list()).approvals[0].id], ["approval.requested", id]);
  assert.deepEqual(agent.pending, (await agent.history()).pending);
  await assert.rejects(agent.approvals.decide(id, { approved: true }), { code: "own_request" });

  const told = new Promise((resolve) => {
    const check = () => void (texts(agent).at(-1) === "Paid." && resolve());
    agent.subscribe({ onMessagesChanged: check });
  });
  stops.push(agent.watch());
  assert.equal((await inbox.decide(id, { approved: true })).status, "approved");
  await told;
  for (const stop of stops) stop();
  assert.deepEqual([agent.pending, agent.messages[2].metadata.settled.outcome], [[], "ok"]);
});

test("a used-up quota and a suspension are each asked about once", async (t) => {
  t.mock.method(console, "error", () => {});
  const admin = new Gateway({ baseUrl: process.env.GATEWAY, token: process.env.MANAGER_TOKEN });
  const change = (changes) => admin.json("PATCH", "/v1/admin/users/kit.mjs", changes);
  let requests = 0;
  const agent = open({ fetch: (url, init) => ++requests && fetch(url, init) });
  await change({ tokensPerDay: 0 });
  await assert.rejects(say(agent, "hi"), { status: 429, code: "quota_exceeded" });
  await change({ tokensPerDay: null, suspended: true });
  assert.equal((await new Promise((onError) => agent.watch({ onError }))).code, "suspended");
  await change({ suspended: false });
  assert.equal(requests, 2);
});
