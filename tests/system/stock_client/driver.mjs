// Runs the stock HttpAgent for the tests. Reads one command a line, and writes one report a line.
import { createInterface } from "node:readline";
import { format } from "node:util";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
const complaints = [];
console.warn = console.error = (...parts) => complaints.push(format(...parts));

async function run({ name, config, messages, parameters, stopAt }) {
  const report = (value) => void process.stdout.write(`${JSON.stringify({ name, ...value })}\n`);
  if (!agents.has(name)) agents.set(name, new HttpAgent(config));
  const agent = agents.get(name);
  agent.setMessages(messages);
  let failure = null;
  try {
    await agent.runAgent(parameters, {
      onEvent: ({ event }) => {
        report({ event });
        if (event.type === stopAt) setTimeout(() => agent.abortRun());
      },
    });
  } catch (error) {
    failure = { message: error.message, status: error.status, payload: error.payload };
  }
  report({ messages: agent.messages, failure, complaints: complaints.splice(0) });
}

// Not awaited, so that a run which a failed test left open holds up no other.
for await (const line of createInterface({ input: process.stdin })) run(JSON.parse(line));
