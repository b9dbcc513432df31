/** What can be done with an answer: copy, rate, fork, and for the latest, ask for another. */

import type { AssistantMessage, Message } from "@ag-ui/client";
import type { Feedback, ThreadStatus } from "@sureloop/client";
import { Check, Copy, GitBranch, Play, RotateCw, ThumbsDown, ThumbsUp } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { threads } from "../api";
import { useSession } from "../session";
import { IconButton } from "../shell/controls";
import { explain, useWords } from "../words";
import type { Conversation } from "./conversation";
import { forkChat } from "./conversations";
import { InlineForm, useInlineForm } from "./InlineForm";

const MAX_COMMENT = 2000;

interface Props {
  conversation: Conversation;
  /** All that follows the user's message, or all of a turn that the platform opened. */
  turn: Message[];
  /** How it ended, if it is the latest. */
  ending?: ThreadStatus;
}

export function TurnActions({ conversation, turn, ending }: Props) {
  const t = useWords();
  const [copied, setCopied] = useState<string>();
  const [forking, setForking] = useState(false);
  const answers = turn.filter((message) => message.role === "assistant").filter((it) => !it.subagentRunId);
  const answer = answers.findLast(({ content }) => content) ?? answers.at(-1);
  const text = answer?.content;
  const form = useInlineForm(conversation, answer?.id ?? "");
  const { rating, comment, give } = useFeedback(conversation, answer);
  const rate = (chosen: "up" | "down") => {
    const takenBack = rating === chosen;
    give(takenBack ? { rating: null } : { rating: chosen, comment });
    if (takenBack) form.close();
    else if (chosen === "down" && !comment) form.write(form.text ?? "");
  };
  const fork = async () => {
    setForking(true);
    await forkChat(conversation.id, answer?.id).catch((error) => conversation.set({ error: explain(error) }));
    setForking(false);
  };

  return (
    <>
      <div className={ending ? "actions ending" : "actions"}>
        {ending && ending !== "completed" && <span className={`tag ${ending}`}>{t.statuses[ending]}</span>}
        {text && navigator.clipboard && (
          <IconButton
            label={copied === text ? t.copied : t.copy}
            onClick={() => navigator.clipboard.writeText(text).then(() => setCopied(text))}
          >
            {copied === text ? <Check /> : <Copy />}
          </IconButton>
        )}
        {answer && (
          <>
            <IconButton label={t.goodAnswer} aria-pressed={rating === "up"} onClick={() => rate("up")}>
              <ThumbsUp />
            </IconButton>
            <IconButton label={t.badAnswer} aria-pressed={rating === "down"} onClick={() => rate("down")}>
              <ThumbsDown />
            </IconButton>
            <IconButton label={t.forkHere} disabled={forking} onClick={fork}>
              <GitBranch />
            </IconButton>
          </>
        )}
        {ending && <Retry conversation={conversation} answers={answers} ending={ending} />}
        {rating && form.text === undefined && (
          <button
            type="button"
            ref={form.opener}
            className="button quiet comment"
            onClick={() => form.write(comment ?? "")}
          >
            <span>{comment ? t.yourComment(comment) : t.addComment}</span>
          </button>
        )}
      </div>
      {rating && form.text !== undefined && (
        <InlineForm
          form={form}
          label={t.comment}
          remark={t.commentHelp}
          action={t.save}
          maxLength={MAX_COMMENT}
          onSubmit={async (typed) => (await give({ rating, comment: typed || null })) && form.close()}
        />
      )}
    </>
  );
}

/** A rating shows at once, and is taken off again if the server does not get it. */
function useFeedback(conversation: Conversation, answer?: AssistantMessage) {
  const stored: Feedback = answer?.metadata?.feedback ?? { rating: null };
  const [given, setGiven] = useState<Feedback>();
  // Each replaces the last, so they must arrive in order.
  const last = useRef<Promise<unknown>>(Promise.resolve());
  const confirmed = given?.rating === stored.rating && (given?.comment ?? "") === (stored.comment ?? "");
  useEffect(() => {
    if (confirmed) setGiven(undefined);
  }, [confirmed]);
  const give = (feedback: Feedback): Promise<boolean> => {
    setGiven(feedback);
    const sent = last.current.then(async () => {
      try {
        await threads.feedback(conversation.id, answer?.id ?? "", feedback);
        conversation.sync();
        return true;
      } catch (error) {
        setGiven(undefined);
        conversation.set({ error: explain(error) });
        return false;
      }
    });
    last.current = sent;
    return sent;
  };
  return { ...(given ?? stored), give };
}

function Retry({
  conversation,
  answers,
  ending,
}: {
  conversation: Conversation;
  answers: AssistantMessage[];
  ending: ThreadStatus;
}) {
  const t = useWords();
  const tools = useSession((session) => session.tools);
  const whole = ending === "completed";
  // There is no message to answer again.
  const unasked = Boolean((answers[0] ?? conversation.state.messages.at(-1))?.metadata?.origin);
  // Which calls a sub-agent made is not known here.
  const agents = useSession((session) => session.agents);
  const mayAct = (called: string) =>
    agents.some(({ name }) => name === called) ||
    tools.some(({ name, effect }) => name === called && effect !== "read");
  const acted =
    unasked || answers.flatMap(({ toolCalls }) => toolCalls ?? []).some((call) => mayAct(call.function.name));
  return (
    <>
      {(whole || !acted) && !unasked && (
        <button type="button" className="button quiet" onClick={() => conversation.answerAgain()}>
          <RotateCw />
          {whole ? t.answerAgain : t.tryAgain}
        </button>
      )}
      {((!whole && acted) || answers.at(-1)?.metadata?.cutShort) && (
        <button type="button" className="button quiet" onClick={() => conversation.send(t.carryOnMessage)}>
          <Play />
          {t.carryOn}
        </button>
      )}
    </>
  );
}
