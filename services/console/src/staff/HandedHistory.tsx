/** Another user's thread, to read only: its cards' buttons and its files' ids work for that user alone. */

import type { Message, UserMessage } from "@ag-ui/client";
import { safeLink } from "@sureloop/client";
import { ChevronRight } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, type Handover } from "../api";
import { Answer } from "../chat/Answer";
import { FromStaff } from "../chat/FromStaff";
import { saidIn } from "../chat/parts";
import { Section } from "../chat/ToolCall";
import { withNewest } from "../chat/thread-state";
import { Prompted } from "../chat/UserMessage";
import { unmask } from "../format";
import { Loading } from "../shell/controls";
import { explain, named, useWords } from "../words";

interface Read {
  messages: Message[];
  /** Leads to older messages. */
  cursor: string | null;
}

export function HandedHistory({ handover: { id, updatedAt } }: { handover: Handover }) {
  const t = useWords();
  const [{ messages, cursor }, setRead] = useState<Read>({ messages: [], cursor: null });
  const [error, setError] = useState<string>();
  const [round, setRound] = useState(0);
  const list = useRef<HTMLElement>(null);
  const newest = messages.at(-1)?.id;

  // Each read is in the audit, so there is one only when the thread has changed.
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change or a new round is a reason to ask again
  useEffect(() => {
    let wanted = true;
    setError(undefined);
    api.staff.history(id).then(
      (page) =>
        wanted &&
        setRead((known) => {
          const all = withNewest(known.messages, page.messages);
          return {
            messages: all,
            cursor: all.length > page.messages.length ? known.cursor : page.nextCursor,
          };
        }),
      (problem) => wanted && setError(explain(problem)),
    );
    return () => {
      wanted = false;
    };
  }, [id, updatedAt, round]);
  useEffect(() => {
    if (newest) list.current?.closest(".page")?.scrollIntoView({ block: "end" });
  }, [newest]);

  const showEarlier = () =>
    api.staff.history(id, cursor).then(
      (page) =>
        setRead((known) =>
          known.cursor === cursor
            ? { messages: [...page.messages, ...known.messages], cursor: page.nextCursor }
            : known,
        ),
      (problem) => setError(explain(problem)),
    );

  return (
    <section className="messages" ref={list} aria-label={t.conversation}>
      {cursor && (
        <button type="button" className="button quiet earlier" onClick={showEarlier}>
          {t.showEarlier}
        </button>
      )}
      {messages.map((message) => (
        <Entry key={message.id} message={message} messages={messages} />
      ))}
      {(error || !newest) && <Loading error={error} onRetry={() => setRound(round + 1)} />}
    </section>
  );
}

function Entry({ message, messages }: { message: Message; messages: Message[] }) {
  const t = useWords();
  if (message.role === "user")
    return message.metadata?.origin ? <Prompted message={message} /> : <Said message={message} />;
  if (message.role !== "assistant") return null;
  if (message.name === "staff") return <FromStaff message={message} />;
  return (
    <>
      {message.content && <Answer text={message.content} />}
      {message.toolCalls?.map(({ id, function: { name, arguments: args } }) => {
        const result = messages.find((it) => it.role === "tool" && it.toolCallId === id);
        return (
          <details key={id} className="step call">
            <summary>
              <span className="step-name">{named(t.toolNames, name)}</span>
              <ChevronRight className="chevron" />
            </summary>
            <div className="step-body">
              <Section title={t.given} json={args} labelled />
              {result && (
                <Section title={t.result} json={result.metadata?.settled?.content ?? result.content} />
              )}
            </div>
          </details>
        );
      })}
    </>
  );
}

function Said({ message }: { message: UserMessage }) {
  const t = useWords();
  const { text } = saidIn(message);
  const parts = typeof message.content === "string" ? [] : message.content;
  return (
    <article className="said" aria-label={t.user}>
      {[...parts.entries()].map(([place, part]) => {
        const link = part.type !== "text" && part.source.type === "url" && safeLink(part.source.value);
        return (
          link && (
            <a key={place} className="button" href={link} target="_blank" rel="noreferrer">
              {named({ image: t.image, audio: t.voiceMessage }, part.type, t.file)}
            </a>
          )
        );
      })}
      {text && <p dir="auto">{unmask(text)}</p>}
    </article>
  );
}
