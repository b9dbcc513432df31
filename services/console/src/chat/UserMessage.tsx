import type { UserMessage } from "@ag-ui/client";
import { BellRing, CalendarClock, Pencil, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { useStore } from "zustand";
import { Files, Recording } from "../cards/Files";
import { usePart } from "../cards/Value";
import { moment, unmask } from "../format";
import { IconButton } from "../shell/controls";
import { named, useWords } from "../words";
import type { Conversation } from "./conversation";
import { addToDraft } from "./drafting";
import { focusMessageBox } from "./focus";
import { InlineForm, useInlineForm } from "./InlineForm";
import { contentOf, saidIn } from "./parts";
import type { Outgoing } from "./thread-state";

export function Bubble({
  message,
  note,
  children,
}: {
  message: UserMessage;
  note?: string;
  children?: ReactNode;
}) {
  const t = useWords();
  const { text, files, voice } = saidIn(message);
  const [count, more] = usePart(text.length, 2000);
  return (
    <article className="said" aria-label={t.you}>
      <Files files={files} />
      {voice && <Recording {...voice} />}
      {text && <p dir="auto">{text.slice(0, count)}</p>}
      {more}
      {note && <small>{note}</small>}
      {children}
    </article>
  );
}

/** What a schedule or a trigger told the agent. The user did not say it now, and cannot edit it. */
export function Prompted({ message, note }: { message: UserMessage; note?: string }) {
  const t = useWords();
  const { text } = saidIn(message);
  const [count, more] = usePart(text.length, 2000);
  const at = message.metadata?.createdAt;
  return (
    <article className="prompted" aria-label={named(t.origins, message.metadata?.origin)}>
      <Origin name={message.metadata?.origin} at={at} />
      <blockquote dir="auto">{unmask(text.slice(0, count))}</blockquote>
      {more}
      {note && <small>{note}</small>}
    </article>
  );
}

export function Origin({ name, at }: { name: string; at?: string }) {
  const t = useWords();
  const Icon = name === "schedule" ? CalendarClock : name === "trigger" ? Zap : BellRing;
  return (
    <p className="origin">
      <Icon />
      {named(t.origins, name)}
      {at && <time dateTime={at}>· {moment(at)}</time>}
    </p>
  );
}

/** An edit keeps the message's files. A voice message becomes its transcript. */
export function Editable({ conversation, message }: { conversation: Conversation; message: UserMessage }) {
  const t = useWords();
  const form = useInlineForm(conversation, message.id);
  const { text, files } = saidIn(message);
  const withStaff = useStore(conversation.store, (state) => state.withStaff);
  if (withStaff) return <Bubble message={message} />;
  if (form.text === undefined) {
    return (
      <Bubble message={message}>
        <IconButton ref={form.opener} label={t.editMessage} className="edit" onClick={() => form.write(text)}>
          <Pencil />
        </IconButton>
      </Bubble>
    );
  }
  return (
    <div className="said editing">
      <Files files={files} />
      <InlineForm
        form={form}
        label={t.editedMessage}
        remark={t.editHelp}
        action={t.sendEdit}
        disabled={!form.text.trim() && !files.length}
        onSubmit={(typed) => {
          conversation.send(contentOf({ text: typed, files }), message.id);
          form.close();
          focusMessageBox();
        }}
      />
    </div>
  );
}

export function Unsent({ item, conversation }: { item: Outgoing; conversation: Conversation }) {
  const t = useWords();
  // A draft holds one.
  const hasRecording = useStore(conversation.store, ({ draft }) => Boolean(draft.voice));
  if (!item.refusal) return <Bubble message={item.message} note={t.sending} />;
  const said = saidIn(item.message);
  const takeBack = () => {
    const { messages, forms } = conversation.state;
    if (item.replaces && messages.some(({ id }) => id === item.replaces))
      conversation.set({ forms: { ...forms, [item.replaces]: said.text } });
    else addToDraft(conversation, said);
    conversation.discard(item);
  };
  return (
    <>
      <Bubble message={item.message} />
      <div className="refusal" role="alert">
        <p>
          {t.notSent} {item.refusal}
        </p>
        <button type="button" className="button quiet" onClick={() => conversation.resend(item)}>
          {t.tryAgain}
        </button>
        <button
          type="button"
          className="button quiet"
          disabled={hasRecording && Boolean(said.voice)}
          onClick={takeBack}
        >
          {t.edit}
        </button>
      </div>
    </>
  );
}
