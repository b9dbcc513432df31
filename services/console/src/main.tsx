import "./no-eval";
import "./shell/double-click";
import "./styles/index.css";
import { createRoot } from "react-dom/client";
import { startSession } from "./session";
import { App } from "./shell/App";

startSession();
createRoot(document.getElementById("app") as HTMLElement).render(<App />);
