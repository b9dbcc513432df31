import { readCard } from "@sureloop/client";
import { Ban, Check, Hand, Info, Pencil, TriangleAlert } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { CardView } from "../cards/CardView";
import { Fields, Value } from "../cards/Value";
import { isRecord, unmask } from "../format";
import { useSession } from "../session";
import { named, useWords } from "../words";
import { ArgumentForm } from "./ArgumentForm";
import { type Answer, type Decision, denial } from "./answers";
import type { Asked } from "./asked";
import { type Field, fieldsOf } from "./fields";
import { ReasonForm } from "./ReasonForm";
import { TimeLeft } from "./TimeLeft";

interface Props {
  asked: Asked;
  heading: string;
  answer: Answer;
  /** A form that was open stays in view, but cannot be used. */
  state?: "open" | "sending" | "closed";
  byline?: ReactNode;
  children?: ReactNode;
  onChange: (changes: Answer) => void;
  onDecide: (decision: Decision) => void;
}

export function Approval({
  asked,
  heading,
  answer,
  state = "open",
  byline,
  children,
  onChange,
  onDecide,
}: Props) {
  const t = useWords();
  const frame = useRef<HTMLElement>(null);
  const { decision, form } = answer;
  const {
    tool: toolName,
    args: proposed,
    exact,
    message: own,
    card: preview,
    why,
    refusal,
    changed,
    forApprover,
  } = asked;
  const tool = useSession(({ tools }) => tools.find(({ name }) => name === toolName));
  const closed = state === "closed";
  const args = decision?.editedArgs ?? proposed;
  const fields = isRecord(args) ? fieldsOf(args, tool?.parameters, t) : [];
  const given = fields.filter(({ effective, schema }) => (effective ?? schema.default ?? null) !== null);
  const edited = form === "edit" || Boolean(decision?.editedArgs);
  const card = !edited && readCard(preview);
  const name = named(t.toolNames, toolName);
  const [question, ...details] = unmask(own || t.mayI(name)).split("\n");
  const reviewing = asked.reviewing && !edited && !decision;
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

  // A form is taller than what it replaces, and would start at the foot of the screen.
  useEffect(() => {
    if (form === "edit") frame.current?.scrollIntoView({ block: "start" });
  }, [form]);

  return (
    <section
      className={closed ? "approval closed" : "approval"}
      ref={frame}
      tabIndex={-1}
      aria-label={byline ? undefined : `${heading}: ${name}`}
      aria-busy={state === "sending"}
    >
      <header>
        <Hand />
        <h2>{byline ? `${heading} · ${name}` : heading}</h2>
        {!closed && <TimeLeft until={asked.expiresAt} />}
      </header>
      <div className="approval-body">
        {byline}
        {(refusal || changed) && !decision && !closed && (
          <p className="why warning" role="alert">
            <TriangleAlert />
            {refusal ? t.editRefused(forPerson(refusal, faulty)) : byline ? t.askedBefore : t.changedSince}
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
        {(form !== "edit" || closed) && given.length > 0 && (
          <div>
            {asked.approved && <p className="eyebrow">{t.approvedWith}</p>}
            <Fields entries={given.map(({ key, label, effective }) => ({ key, label, item: effective }))} />
          </div>
        )}
        {!isRecord(args) && <Value value={args} />}
        {(form !== "edit" || why !== "policy") && (
          <p className={why === "policy" ? "why" : "why warning"}>
            {why === "policy" ? <Info /> : <TriangleAlert />}
            {named(forApprover ? { ...t.why, ...t.whyForApprover } : t.why, why)}
          </p>
        )}
        {(form || !closed) && (
          <fieldset disabled={state !== "open"}>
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
                label={forApprover ? t.whyDenyOther : t.whyDeny}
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
          </fieldset>
        )}
        {children}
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
