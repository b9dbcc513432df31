/** What stands between a user and a first answer, and what to do about it. */

import { Problem } from "@sureloop/client";
import { useState } from "react";
import { useAccess } from "../api";
import { signIn, signOut, useFreshOffer, useSession } from "../session";
import { explain, useWords } from "../words";
import { Mark, Notice } from "./controls";

export function SignIn({ refusal }: { refusal: string }) {
  const t = useWords();
  const [typed, setTyped] = useState("");
  const [failure, setFailure] = useState<unknown>(refusal === "missing_token" ? null : refusal);
  const code = failure instanceof Problem && failure.status === 401 ? failure.code : failure;
  return (
    <main className="gate">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // As it is copied from a terminal, a header or a JSON file.
          const token = typed.replace(/^\s*["']?(Bearer\s+)?|["'\s]/gi, "");
          const fitsHeader = /^[!-~]+$/.test(token);
          if (fitsHeader) signIn(token).catch(setFailure);
          else setFailure("invalid_token");
        }}
      >
        <Mark />
        <h1>{t.tokenTitle}</h1>
        <p>{t.tokenHelp}</p>
        <pre>sureloop token me</pre>
        <div className="field">
          <label htmlFor="token">{t.token}</label>
          <input
            id="token"
            type="password"
            autoComplete="off"
            required
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
          />
        </div>
        {code !== null && (
          <Notice tone="bad">
            {code === "expired_token"
              ? t.tokenExpired
              : typeof code === "string"
                ? t.tokenInvalid
                : explain(code)}
          </Notice>
        )}
        <button type="submit" className="button primary">
          {t.signIn}
        </button>
      </form>
    </main>
  );
}

/** Nothing here asks the server again by itself: that would be refused, or would begin a new profile. */
export function Shut({ why }: { why: "suspended" | "erasing" | "erased" }) {
  const t = useWords();
  const signedIn = useAccess((access) => Boolean(access.token));
  const [title, advice, action] = t.shut[why];
  return (
    <main className="gate">
      <div>
        <Mark />
        <h1 tabIndex={-1} ref={focus}>
          {title}
        </h1>
        <p>{advice}</p>
        <div className="row">
          <button
            type="button"
            className="button primary"
            onClick={() => (why === "suspended" ? location.reload() : location.replace("/"))}
          >
            {action}
          </button>
          {signedIn && (
            <button type="button" className="button" onClick={signOut}>
              {t.signOut}
            </button>
          )}
        </div>
      </div>
    </main>
  );
}

const focus = (element: HTMLElement | null) => element?.focus();

export function Connecting() {
  const t = useWords();
  const trouble = useSession((session) => session.trouble);
  return (
    <main className="gate">
      <div role="status">
        <Mark busy />
        <h1 className={trouble ? undefined : "unseen"}>{trouble ?? t.loading}</h1>
        {trouble && <p>{t.startServer}</p>}
      </div>
    </main>
  );
}

export function Readiness() {
  const t = useWords();
  const status = useSession((session) => session.status);
  useFreshOffer([status?.model, status?.speech].some((part) => /^(down)?loading$/.test(part?.state ?? "")));
  if (!status) return null;
  const { model, speech } = status;
  const [title, advice] = t.model[model.state] ?? [];
  return (
    <>
      {title && (
        <Notice tone={["missing", "failed"].includes(model.state) ? "bad" : "wait"}>
          <b>{title}</b>
          <p>{advice}</p>
          {model.detail && <small>{withCode(model.detail)}</small>}
          {model.state === "downloading" && (
            <progress value={model.progress ?? undefined} aria-label={title} />
          )}
        </Notice>
      )}
      {speech.state === "downloading" && (
        <Notice tone="wait">
          <b>{t.speechDownloading}</b>
          <progress value={speech.progress ?? undefined} aria-label={t.speechDownloading} />
        </Notice>
      )}
    </>
  );
}

/** The server writes a command between backticks. */
function withCode(text: string) {
  const parts = [...text.split(/`([^`]+)`/).entries()];
  return parts.map(([place, part]) => (place % 2 ? <code key={place}>{part}</code> : part));
}
