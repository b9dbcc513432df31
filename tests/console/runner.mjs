// Run by test_client_kit.py. It calls the runner as CopilotKit's runtime does.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Threads } from "@sureloop/client";
import { SureloopRunner } from "@sureloop/client/copilotkit/runtime";
import { filter, firstValueFrom, lastValueFrom, toArray } from "rxjs";

const { GATEWAY: baseUrl, TOKEN: owner, OTHER_TOKEN: other } = process.env;

/** Each request meets a new runner, as if the runtime had restarted. */
function as(token, work) {
  const runner = new SureloopRunner({ baseUrl });
  const request = new Request(baseUrl, { headers: { Authorization: `Bearer ${token}` } });
  return runner.serve(() => work(runner))(request);
}

function run(runner, threadId, content, input = {}) {
  const agent = Object.assign(runner.agent().clone(), { threadId });
  agent.setMessages([{ id: crypto.randomUUID(), role: "user", content }]);
  return runner.run({ agent, input });
}

const all = (events) => lastValueFrom(events.pipe(toArray()));

test("a thread is replayed to its own user only, with its waiting approval", async () => {
  const threadId = crypto.randomUUID();
  await as(owner, (runner) => all(run(runner, threadId, "book")));
  const replay = (token) => as(token, (runner) => all(runner.connect({ threadId })));
  assert.equal((await replay(owner)).at(-1).outcome.type, "interrupt");
  assert.deepEqual(await replay(other), []);
  const byCookie = new SureloopRunner({ baseUrl, token: (request) => request.headers.get("Cookie") });
  const handler = byCookie.serve(() => all(byCookie.connect({ threadId })));
  assert.notDeepEqual(await handler(new Request(baseUrl, { headers: { Cookie: owner } })), []);
  assert.throws(() => new SureloopRunner({ baseUrl }).connect({ threadId }), /runner\.serve/);
});

test("a run outlives its page, and only its own user can stop it", async () => {
  const threadId = crypto.randomUUID();
  const isText = filter(({ type }) => type === "TEXT_MESSAGE_CONTENT");
  await as(owner, (runner) => firstValueFrom(run(runner, threadId, "hang").pipe(isText)));
  assert.equal(await as(other, (runner) => runner.stop({ threadId })), false);
  assert.equal(await as(owner, (runner) => runner.isRunning({ threadId })), true);
  assert.equal(await as(owner, (runner) => runner.stop({ threadId })), true);
  const events = await as(owner, (runner) => all(runner.connect({ threadId })));
  assert.equal(events.at(-1).outcome.type, "cancelled");
});

test("suggestions leave no thread, and a refusal keeps its cause", async (t) => {
  t.mock.method(console, "error", () => {});
  const threadId = crypto.randomUUID();
  const forwardedProps = { toolChoice: { type: "function", function: { name: "copilotkitSuggest" } } };
  const events = await as(owner, (runner) => all(run(runner, threadId, "suggest", { forwardedProps })));
  assert.equal(events.at(-1).type, "RUN_FINISHED");
  await assert.rejects(new Threads({ baseUrl, token: owner }).get(threadId), { code: "thread_not_found" });
  const [refusal] = await as("forged", (runner) => all(run(runner, threadId, "hi")));
  assert.deepEqual([refusal.type, refusal.code], ["RUN_ERROR", "invalid_token"]);
});
