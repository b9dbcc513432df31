import { SureloopRuntimeProvider } from "@sureloop/client/assistant-ui";
import { StrictMode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { Chat } from "./Chat";

// `make run` needs no token. Elsewhere, pass your user's.
const token = sessionStorage.getItem("token") ?? import.meta.env.VITE_SURELOOP_TOKEN;
const firstThreadId = new URLSearchParams(location.search).get("thread") ?? crypto.randomUUID();

function App() {
  const [threadId, setThreadId] = useState(firstThreadId);
  // The address names the thread, so a reload comes back to it.
  useEffect(() => history.replaceState(null, "", `?thread=${encodeURIComponent(threadId)}`), [threadId]);
  return (
    <SureloopRuntimeProvider agent="assistant" threadId={threadId} token={token}>
      <button type="button" onClick={() => setThreadId(crypto.randomUUID())}>
        New chat
      </button>
      <Chat />
    </SureloopRuntimeProvider>
  );
}

createRoot(document.getElementById("app") as HTMLElement).render(
  <StrictMode>
    <App />
  </StrictMode>,
);
