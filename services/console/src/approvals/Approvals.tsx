import type { Interrupt, ToolCall } from "@ag-ui/client";
import { readCard } from "@sureloop/client";
import { Ban, Check, Hand, Info, Pencil, TriangleAlert } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { CardView } from "../cards/CardView";
import { Fields, Value } from "../cards/Value";
import type { Conversation } from "../chat/conversation";
import { focusMessageBox } from "../chat/focus";
import type { ThreadState } from "../chat/thread-state";
import { clock, isRecord, parseJson, unmask } from "../format";
import { useSession } from "../session";
import { useNow } from "../shell/controls";
import { named, useWords, type Words } from "../words";
import { ArgumentForm } from "./ArgumentForm";
import { fieldsOf } from "./fields";

interface Decision {
  approved: boolean;
  editedArgs?: Record<string, unknown>;
}

/** The server takes all the answers in one run, so the last decision sends them. */
export function Approvals({ conversation, state }: { conversation: Conversation; state: ThreadState }) {
  const t = useWords();
  const { interrupts, messages } = state;
  const [decisions, setDecisions] = useState<Record<string, Decision | undefined>>({});
  const [edits, setEdits] = useState<string[]>([]);
  const calls = messages.flatMap((message) =>
    message.role === "assistant" ? (message.toolCalls ?? []) : [],
  );
  const open = interrupts.filter(({ id }) => !decisions[id]);
  const some = open.length < interrupts.length;

  const decide = (which: Interrupt[], decision?: Decision) => {
    const all = { ...decisions, ...Object.fromEntries(which.map(({ id }) => [id, decision])) };
    setDecisions(all);
    // The second test is for a double click, which lands before the screen has caught up.
    if (!interrupts.every(({ id }) => all[id]) || conversation.state.status !== "waiting") return;
    conversation.decide(
      interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: all[id] })),
    );
    setDecisions({});
    focusMessageBox();
  };

  return (
    <div className="approvals">
      {interrupts.map((interrupt, index) => (
        <Approval
          key={interrupt.id}
          interrupt={interrupt}
          place={interrupts.length > 1 ? t.place(index + 1, interrupts.length) : undefined}
          call={calls.find(({ id }) => id === interrupt.toolCallId)}
          decision={decisions[interrupt.id]}
          editing={edits.includes(interrupt.id)}
          setEditing={(on) =>
            setEdits([...edits.filter((id) => id !== interrupt.id), ...(on ? [interrupt.id] : [])])
          }
          onDecide={(decision) => decide([interrupt], decision)}
        />
      ))}
      {interrupts.length > 1 && (
        <div className="row all">
          <p className="grow">
            <b>{t.approvalsWaiting(interrupts.length)}</b>
            <small>{t.decideAll}</small>
          </p>
          {/* It would approve the arguments that the user is in the middle of changing. */}
          <button
            type="button"
            className="button primary"
            disabled={edits.length > 0}
            onClick={() => decide(open, { approved: true })}
          >
            {some ? t.approveRest : t.approveAll}
          </button>
          <button type="button" className="button" onClick={() => decide(open, { approved: false })}>
            {some ? t.denyRest : t.denyAll}
          </button>
        </div>
      )}
    </div>
  );
}

interface Props {
  interrupt: Interrupt;
  /** Among several. */
  place?: string;
  call?: ToolCall;
  decision?: Decision;
  editing: boolean;
  setEditing: (on: boolean) => void;
  onDecide: (decision?: Decision) => void;
}

function Approval({ interrupt, place, call, decision, editing, setEditing, onDecide }: Props) {
  const t = useWords();
  const frame = useRef<HTMLElement>(null);
  const { toolName = call?.function.name ?? "", why = "policy", card: preview } = interrupt.metadata ?? {};
  const tool = useSession(({ tools }) => tools.find(({ name }) => name === toolName));
  const left = Date.parse(interrupt.expiresAt ?? "") - useNow(1000);
  const { value: proposed, exact } = parseJson(call?.function.arguments ?? "{}");
  const args = decision?.editedArgs ?? proposed;
  const fields = isRecord(args) ? fieldsOf(args, tool?.parameters, t) : [];
  const given = fields.filter(({ effective }) => effective !== undefined && effective !== null);
  const asProposed = !decision?.editedArgs && !editing;
  const card = asProposed && readCard(preview);
  const name = named(t.toolNames, toolName);
  const { toolMessage: own, refusal, changed } = interrupt.metadata ?? {};
  // It describes the call as proposed, so an edit makes it untrue.
  const asked = (asProposed && own) || t.mayI(name);
  const [question, ...details] = unmask(asked).split("\n");

  // Each of these removes the button that had the focus.
  const keepingFocus = (action: () => void) => {
    frame.current?.focus({ preventScroll: true });
    action();
  };
  const settle = (choice?: Decision) =>
    keepingFocus(() => {
      setEditing(false);
      onDecide(choice);
    });

  const heading = place ? `${t.needsApproval} · ${place}` : t.needsApproval;
  // A form is taller than what it replaces, and would start at the foot of the screen.
  useEffect(() => {
    if (editing) frame.current?.scrollIntoView({ block: "start" });
  }, [editing]);

  return (
    <section className="approval" ref={frame} tabIndex={-1} aria-label={`${heading}: ${name}`}>
      <header>
        <Hand />
        <h2>{heading}</h2>
        {!Number.isNaN(left) && <span role="timer">{timeLeft(left, t)}</span>}
      </header>
      <div className="approval-body">
        {(refusal || changed) && (
          <p className="why warning" role="alert">
            <TriangleAlert />
            {refusal ? t.editRefused(unmask(refusal)) : t.changedSince}
          </p>
        )}
        <div>
          <p className="question">{question}</p>
          {details.length > 0 && <p className="details">{details.join("\n")}</p>}
          {!own && tool?.description && <p className="details">{tool.description}</p>}
        </div>
        {card && <CardView card={{ ...card, actions: [] }} />}
        {editing ? (
          <ArgumentForm
            fields={fields}
            onCancel={() => keepingFocus(() => setEditing(false))}
            onSubmit={(editedArgs) => settle({ approved: true, editedArgs })}
          />
        ) : (
          <>
            {given.length > 0 && (
              <Fields entries={given.map(({ key, label, effective }) => ({ key, label, item: effective }))} />
            )}
            {!isRecord(args) && <Value value={args} />}
            <p className={why === "policy" ? "why" : "why warning"}>
              {why === "policy" ? <Info /> : <TriangleAlert />}
              {named(t.why, why)}
            </p>
            {decision ? (
              <div className="row">
                <p className="decided grow" role="status">
                  {decision.approved ? <Check /> : <Ban />}
                  {!decision.approved
                    ? t.willDeny
                    : decision.editedArgs
                      ? t.willApproveEdited
                      : t.willApprove}
                </p>
                <button type="button" className="button quiet" onClick={() => settle(undefined)}>
                  {t.undo}
                </button>
              </div>
            ) : (
              <div className="row choices">
                <button type="button" className="button primary" onClick={() => settle({ approved: true })}>
                  <Check />
                  {t.approve}
                </button>
                {/* An edit would send back rounded numbers. */}
                {fields.length > 0 && exact && (
                  <button type="button" className="button more" onClick={() => setEditing(true)}>
                    <Pencil />
                    {t.edit}
                  </button>
                )}
                <button type="button" className="button" onClick={() => settle({ approved: false })}>
                  <Ban />
                  {t.deny}
                </button>
              </div>
            )}
          </>
        )}
      </div>
    </section>
  );
}

/** Only for show. The server's clock decides, so the buttons stay even if this one is wrong. */
function timeLeft(ms: number, t: Words): string {
  const minutes = Math.floor(ms / 60_000);
  if (ms <= 0) return t.expired;
  if (minutes < 10) return t.timeLeft(clock(ms));
  const parts = [
    minutes >= 60 && t.hours(Math.floor(minutes / 60)),
    minutes % 60 > 0 && t.minutes(minutes % 60),
  ];
  return t.timeLeft(parts.filter(Boolean).join(" "));
}
