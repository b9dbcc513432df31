import { useSureloopQuestions } from "@sureloop/client/assistant-ui";

// A response rejects if the run then fails, which the chat already shows.
const ignore = () => {};

/** The agent's questions, and any approvals that wait with them. */
export function Questions() {
  const { interrupts, resolve, cancel } = useSureloopQuestions();
  return interrupts.map(({ id, reason, message, metadata }) => {
    const answer = (answer: string) => resolve({ answer }, id).catch(ignore);
    const decide = (approved: boolean) => resolve({ approved }, id).catch(ignore);
    return (
      <fieldset key={id}>
        <p>{message}</p>
        {reason === "input_required" ? (
          <form
            onSubmit={(event) => {
              event.preventDefault();
              answer(String(new FormData(event.currentTarget).get("answer")));
            }}
          >
            {(metadata?.choices as string[] | undefined)?.map((choice) => (
              <button key={choice} type="button" onClick={() => answer(choice)}>
                {choice}
              </button>
            ))}
            <input name="answer" aria-label="Your answer" required pattern=".*\S.*" autoComplete="off" />
            <button type="submit">Answer</button>
            <button type="button" onClick={() => cancel(id).catch(ignore)}>
              Decline
            </button>
          </form>
        ) : (
          <>
            <button type="button" onClick={() => decide(true)}>
              Approve
            </button>{" "}
            <button type="button" onClick={() => decide(false)}>
              Deny
            </button>
          </>
        )}
      </fieldset>
    );
  });
}
