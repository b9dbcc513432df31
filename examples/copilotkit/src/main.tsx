import "@copilotkit/react-core/v2/styles.css";
import { CopilotKitProvider } from "@copilotkit/react-core/v2";
import { CopilotKitAgent } from "@sureloop/client/copilotkit";
import { createRoot } from "react-dom/client";
import { Chat } from "./Chat";

// The address names the thread, so a reload comes back to it.
const address = new URL(location.href);
const threadId = address.searchParams.get("thread") ?? crypto.randomUUID();
address.searchParams.set("thread", threadId);
history.replaceState(null, "", address);

// `make run` needs no token. Elsewhere, pass your user's.
const token = sessionStorage.getItem("token") ?? import.meta.env.VITE_SURELOOP_TOKEN;

const connection = address.searchParams.has("direct")
  ? { selfManagedAgents: { default: new CopilotKitAgent({ agent: "assistant", token }) } }
  : { runtimeUrl: "/copilotkit", headers: token ? { Authorization: `Bearer ${token}` } : undefined };

createRoot(document.getElementById("app") as HTMLElement).render(
  <CopilotKitProvider {...connection} enableInspector={false}>
    <Chat threadId={threadId} token={token} />
  </CopilotKitProvider>,
);
