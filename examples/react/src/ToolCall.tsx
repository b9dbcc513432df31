import type { ToolCallMessagePartProps } from "@assistant-ui/react";
import { isCard, readCard, readFailure, readPending } from "@sureloop/client";

/** Asks for approval while a call waits for it, then shows the result. */
export function ToolCall({ toolName, result, approval, respondToApproval }: ToolCallMessagePartProps) {
  if (approval && approval.approved === undefined && !approval.resolution && result === undefined) {
    // This rejects if the run then fails, which the chat already shows.
    const decide = (approved: boolean) => respondToApproval({ approved }).catch(() => {});
    return (
      <fieldset>
        <p>{approval.prompt}</p>
        <button type="button" onClick={() => decide(true)}>
          Approve
        </button>{" "}
        <button type="button" onClick={() => decide(false)}>
          Deny
        </button>
      </fieldset>
    );
  }
  const pending = readPending(result);
  if (pending) return <p>Waiting for approval: {pending.message}</p>;
  const card = readCard(result);
  if (!isCard(card, "calendar_card.v1")) return <p>{readFailure(result)?.message ?? toolName}</p>;
  return (
    <article>
      <h2>{card.data.title}</h2>
      <p>{card.data.when}</p>
      {card.actions.map(
        (action) =>
          action.type === "link" && (
            <a key={action.target} href={action.target}>
              {action.label}
            </a>
          ),
      )}
    </article>
  );
}
