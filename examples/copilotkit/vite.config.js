import { defineConfig } from "vite";

// The page calls its own origin, so neither server needs a CORS setting.
const gateway = process.env.SURELOOP_URL ?? "http://127.0.0.1:8000";
const runtime = `http://127.0.0.1:${process.env.RUNTIME_PORT ?? 8200}`;

export default defineConfig({
  server: { proxy: { "/v1": { target: gateway }, "/copilotkit": { target: runtime } } },
});
