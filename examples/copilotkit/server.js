// CopilotKit's runtime, in front of the gateway.

import { createServer } from "node:http";
import { SureloopRunner } from "@sureloop/client/copilotkit/runtime";

// CopilotKit reads this as it loads.
process.env.COPILOTKIT_TELEMETRY_DISABLED ??= "true";
const { CopilotRuntime, createCopilotRuntimeHandler } = await import("@copilotkit/runtime/v2");
const { createCopilotNodeHandler } = await import("@copilotkit/runtime/v2/node");

const runner = new SureloopRunner({ baseUrl: process.env.SURELOOP_URL ?? "http://127.0.0.1:8000" });
const runtime = new CopilotRuntime({ runner, agents: { default: runner.agent("assistant") } });
const handler = runner.serve(createCopilotRuntimeHandler({ runtime, basePath: "/copilotkit" }));

createServer(createCopilotNodeHandler(handler)).listen(Number(process.env.RUNTIME_PORT ?? 8200), "127.0.0.1");
