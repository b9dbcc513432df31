import type { Interrupt, ToolCall } from "@ag-ui/client";
import { readCard } from "@sureloop/client";
import { Ban, Check, Hand, Info, Pencil, TriangleAlert } from "lucide-react";
import { useEffect, useRef } from "react";
import { CardView } from "../cards/CardView";
import { Fields, Value } from "../cards/Value";
import { clock, isRecord, parseJson, unmask } from "../format";
import { useSession } from "../session";
import { useNow } from "../shell/controls";
import { named, useWords, type Words } from "../words";
import { ArgumentForm } from "./ArgumentForm";
import { type Answer, type Decision, denial } from "./answers";
import { type Field, fieldsOf } from "./fields";
import { ReasonForm } from "./ReasonForm";

interface Props {
  interrupt: Interrupt;
  /** Among several. */
  place?: string;
  call?: ToolCall;
  answer: Answer;
  onChange: (changes: Answer) => void;
  onDecide: (decision: Decision) => void;
}

export function Approval({ interrupt, place, call, answer, onChange, onDecide }: Props) {
  const t = useWords();
  const frame = useRef<HTMLElement>(null);
  const { decision, form } = answer;
  const { toolName = call?.function.name ?? "", why = "policy", card: preview } = interrupt.metadata ?? {};
  const { toolMessage: own, refusal, changed } = interrupt.metadata ?? {};
  const tool = useSession(({ tools }) => tools.find(({ name }) => name === toolName));
  const left = Date.parse(interrupt.expiresAt ?? "") - useNow(1000);
  const { value: proposed, exact } = parseJson(call?.function.arguments ?? "{}");
  const args = decision?.editedArgs ?? proposed;
  const fields = isRecord(args) ? fieldsOf(args, tool?.parameters, t) : [];
  const given = fields.filter(({ effective, schema }) => (effective ?? schema.default ?? null) !== null);
  const edited = form === "edit" || Boolean(decision?.editedArgs);
  const card = !edited && readCard(preview);
  const name = named(t.toolNames, toolName);
  const [question, ...details] = unmask(own || t.mayI(name)).split("\n");
  // Only an approval leads to a second question about a call. If nothing else has changed, an edit has.
  const reviewing = interrupt.id !== interrupt.toolCallId && !changed && !refusal && !edited && !decision;
  const faulty = fields.find(({ key }) => refusal?.startsWith(`${key}: `));

  // Each of these removes the button that had the focus.
  const keepFocus = () => frame.current?.focus({ preventScroll: true });
  const settle = (choice: Decision) => {
    keepFocus();
    onDecide(choice);
  };
  const goBack = (changes: Answer) => {
    keepFocus();
    onChange({ decision: undefined, form: undefined, ...changes });
  };

  const heading = place ? `${t.needsApproval} · ${place}` : t.needsApproval;
  // A form is taller than what it replaces, and would start at the foot of the screen.
  useEffect(() => {
    if (form === "edit") frame.current?.scrollIntoView({ block: "start" });
  }, [form]);

  return (
    <section className="approval" ref={frame} tabIndex={-1} aria-label={`${heading}: ${name}`}>
      <header>
        <Hand />
        <h2>{heading}</h2>
        {!Number.isNaN(left) && <span role="timer">{timeLeft(left, t)}</span>}
      </header>
      <div className="approval-body">
        {(refusal || changed) && !decision && (
          <p className="why warning" role="alert">
            <TriangleAlert />
            {refusal ? t.editRefused(forPerson(refusal, faulty)) : t.changedSince}
          </p>
        )}
        {reviewing && (
          <p className="why warning" role="status">
            <Pencil />
            {t.reviewEdit}
          </p>
        )}
        {/* During an edit the tool's words are out of date, but nothing else says what the call is about. */}
        <div className={edited && own ? "superseded" : undefined}>
          {edited && own && <p className="eyebrow">{t.beforeEdit}</p>}
          <p className="question">{question}</p>
          {details.length > 0 && <p className="details">{details.join("\n")}</p>}
          {!own && tool?.description && <p className="details">{tool.description}</p>}
        </div>
        {card && <CardView card={{ ...card, actions: [] }} />}
        {form !== "edit" && given.length > 0 && (
          <Fields entries={given.map(({ key, label, effective }) => ({ key, label, item: effective }))} />
        )}
        {!isRecord(args) && <Value value={args} />}
        {(form !== "edit" || why !== "policy") && (
          <p className={why === "policy" ? "why" : "why warning"}>
            {why === "policy" ? <Info /> : <TriangleAlert />}
            {named(t.why, why)}
          </p>
        )}
        {decision ? (
          <Decided
            decision={decision}
            onUndo={() =>
              goBack({ form: decision.editedArgs ? "edit" : decision.reason ? "deny" : undefined })
            }
          />
        ) : form === "edit" ? (
          <ArgumentForm
            fields={fields}
            typed={new Map(answer.typed)}
            faulty={faulty?.key}
            onType={(typed) => onChange({ typed: [...typed] })}
            onCancel={() => goBack({ typed: undefined })}
            onSubmit={(editedArgs) =>
              settle({ approved: true, ...(editedArgs && { editedArgs, review: true }) })
            }
          />
        ) : form === "deny" ? (
          <ReasonForm
            reason={answer.reason ?? ""}
            onType={(reason) => onChange({ reason })}
            onCancel={() => goBack({ reason: undefined })}
            onSubmit={() => settle(denial(answer))}
          />
        ) : (
          <div className="row choices">
            {/* The second click of a double click was meant for whatever stood here before. */}
            <button
              type="button"
              className="button primary"
              onClick={({ detail }) => detail < 2 && settle({ approved: true })}
            >
              <Check />
              {t.approve}
            </button>
            {/* An edit would send back rounded numbers. */}
            {fields.length > 0 && exact && (
              <button type="button" className="button more" onClick={() => onChange({ form: "edit" })}>
                <Pencil />
                {t.edit}
              </button>
            )}
            <button type="button" className="button" onClick={() => settle({ approved: false })}>
              <Ban />
              {t.deny}
            </button>
            <button type="button" className="button quiet" onClick={() => onChange({ form: "deny" })}>
              {t.denyWithReason}
            </button>
          </div>
        )}
      </div>
    </section>
  );
}

function Decided({ decision, onUndo }: { decision: Decision; onUndo: () => void }) {
  const t = useWords();
  const { approved, editedArgs, reason } = decision;
  return (
    <div className="row">
      <p className="decided grow" role="status">
        {approved ? <Check /> : <Ban />}
        <span>
          {approved ? (editedArgs ? t.willApproveEdited : t.willApprove) : t.willDeny}
          {reason && <small>{reason}</small>}
        </span>
      </p>
      <button type="button" className="button quiet" onClick={onUndo}>
        {t.undo}
      </button>
    </div>
  );
}

/** A tool words its refusal for a model: it names an argument, and may end with what to ask the user. */
function forPerson(refusal: string, field?: Field): string {
  const labelled = field ? field.label + refusal.slice(field.key.length) : refusal;
  return unmask(labelled.replace(/(?<=\.) Ask the user\b.*/s, ""));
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
