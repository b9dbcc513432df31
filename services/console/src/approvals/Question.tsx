/** A question for the user, from the model or from a tool's server. */

import type { Interrupt, ToolMessage } from "@ag-ui/client";
import { Ban, Check, MessageCircleQuestion } from "lucide-react";
import { useId, useRef } from "react";
import { isSendKey } from "../chat/keys";
import { isRecord, parseJson, unmask } from "../format";
import { useWords } from "../words";
import { type Answer, type Decision, LONGEST_ANSWER } from "./answers";
import { TimeLeft } from "./TimeLeft";

interface Props {
  interrupt: Interrupt;
  heading: string;
  answer: Answer;
  onChange: (changes: Answer) => void;
  onDecide: (decision: Decision) => void;
}

export function Question({ interrupt, heading, answer, onChange, onDecide }: Props) {
  const t = useWords();
  const id = useId();
  const frame = useRef<HTMLElement>(null);
  const { decision, words = "" } = answer;
  const choices: string[] = [...new Set<string>(interrupt.metadata?.choices ?? [])];
  // Each of these removes the button that had the focus.
  const keepFocus = () => frame.current?.focus({ preventScroll: true });
  const give = (text?: string) => {
    keepFocus();
    onDecide({ approved: text !== undefined, answer: text });
  };
  const submit = (event: { preventDefault(): void }) => {
    event.preventDefault();
    if (words.trim()) give(words.trim());
  };

  return (
    <section className="approval asking" ref={frame} tabIndex={-1} aria-label={heading}>
      <header>
        <MessageCircleQuestion />
        <h2>{heading}</h2>
        <TimeLeft until={interrupt.expiresAt} />
      </header>
      <div className="approval-body">
        <p className="question" id={`${id}-question`} dir="auto">
          {unmask(interrupt.message ?? "")}
        </p>
        {decision ? (
          <div className="row">
            <Given text={decision.answer} />
            <button
              type="button"
              className="button quiet"
              onClick={() => {
                keepFocus();
                onChange({ decision: undefined });
              }}
            >
              {t.undo}
            </button>
          </div>
        ) : (
          <>
            {choices.length > 0 && (
              <fieldset className="row choices" aria-labelledby={`${id}-question`}>
                {choices.map((choice) => (
                  <button
                    key={choice}
                    type="button"
                    className="button"
                    dir="auto"
                    onClick={() => give(choice)}
                  >
                    {unmask(choice)}
                  </button>
                ))}
              </fieldset>
            )}
            <form className="arguments" onSubmit={submit}>
              <div className="field">
                <label htmlFor={id}>{choices.length ? t.ownAnswer : t.yourAnswer}</label>
                <textarea
                  id={id}
                  dir="auto"
                  rows={1}
                  enterKeyHint="send"
                  maxLength={LONGEST_ANSWER}
                  aria-describedby={`${id}-question`}
                  value={words}
                  onChange={({ target }) => onChange({ words: target.value })}
                  onKeyDown={(event) => isSendKey(event) && submit(event)}
                />
              </div>
              <div className="row choices">
                <button type="submit" className="button primary" disabled={!words.trim()}>
                  {t.sendAnswer}
                </button>
                <button type="button" className="button quiet" onClick={() => give()}>
                  {t.declineAnswer}
                </button>
              </div>
            </form>
          </>
        )}
      </div>
    </section>
  );
}

export interface Exchange {
  question: string;
  /** Missing if none was given. */
  answer?: string | null;
}

/** Of a call to `ask_user`. Null if it was never put to the user, as with bad arguments. */
export function exchangeIn(args: string, { content, metadata }: ToolMessage): Exchange | null {
  if (metadata?.question) return { question: metadata.question };
  const [asked, told] = [parseJson(args).value, parseJson(String(content)).value];
  const isWhole = isRecord(asked) && isRecord(told) && typeof told.answer === "string";
  return isWhole ? { question: String(asked.question), answer: String(told.answer) } : null;
}

/** What one call asked, once it is over. */
export function Answered({ exchanges }: { exchanges: Exchange[] }) {
  const t = useWords();
  return (
    <div className="approval asking closed">
      <header>
        <MessageCircleQuestion />
        <h2>{t.question}</h2>
      </header>
      {[...exchanges.entries()].map(([place, { question, answer }]) => (
        <div className="approval-body" key={place}>
          <p className="question" dir="auto">
            {unmask(question)}
          </p>
          <Given text={answer} />
        </div>
      ))}
    </div>
  );
}

function Given({ text }: { text?: string | null }) {
  const t = useWords();
  const isGiven = typeof text === "string";
  return (
    <p className="decided grow">
      {isGiven ? <Check /> : <Ban />}
      <span dir="auto">{isGiven ? unmask(text) || t.voiceMessage : t.notAnswered}</span>
    </p>
  );
}
