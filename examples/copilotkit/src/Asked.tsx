import type { Interrupt } from "@ag-ui/client";
import { useState } from "react";
import "./asked.css";

interface Props {
  interrupt: Interrupt;
  resolve: (payload: unknown, id: string) => unknown;
  cancel: (id: string) => unknown;
}

/** An approval or a question. CopilotKit sends the responses once each that waits has one. */
export function Asked({ interrupt: { id, reason, message, metadata }, resolve, cancel }: Props) {
  const [done, setDone] = useState(false);
  const respond = (payload?: object) => {
    setDone(true);
    return payload ? resolve(payload, id) : cancel(id);
  };
  if (done) return null;
  return (
    <fieldset className="asked">
      <p>{message}</p>
      {reason === "input_required" ? (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            respond({ answer: new FormData(event.currentTarget).get("answer") });
          }}
        >
          {metadata?.choices?.map((choice: string) => (
            <button key={choice} type="button" onClick={() => respond({ answer: choice })}>
              {choice}
            </button>
          ))}
          <input name="answer" aria-label="Your answer" placeholder="Your answer" required pattern=".*\S.*" />
          <button type="submit">Answer</button>
          <button type="button" onClick={() => respond()}>
            Decline
          </button>
        </form>
      ) : (
        <>
          <button type="button" onClick={() => respond({ approved: true })}>
            Approve
          </button>{" "}
          <button type="button" onClick={() => respond({ approved: false })}>
            Deny
          </button>
        </>
      )}
    </fieldset>
  );
}
