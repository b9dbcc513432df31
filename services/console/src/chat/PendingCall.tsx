import { readCard, readFailure, type Settled } from "@sureloop/client";
import { Ban, Bot, Check, Clock, LoaderCircle, TriangleAlert } from "lucide-react";
import { useRef, useState } from "react";
import { approvals } from "../api";
import { TimeLeft } from "../approvals/TimeLeft";
import { CardView } from "../cards/CardView";
import { ToolFiles } from "../cards/Files";
import { parseJson, unmask } from "../format";
import { devName, useSession } from "../session";
import { Notice } from "../shell/controls";
import { explain, named, useWords } from "../words";
import type { Conversation } from "./conversation";
import type { Fate } from "./pending";
import { reasonIn, Section } from "./ToolCall";

const SIGNS = { asked: Clock, waiting: Clock, running: LoaderCircle, ok: Check, answered: Bot };
const UNRUN = ["denied", "cancelled", "approval_expired", "elsewhere"];

export function PendingCall({
  conversation,
  name,
  args,
  fate,
}: {
  conversation: Conversation;
  name: string;
  args: string;
  fate: Fate;
}) {
  const t = useWords();
  const frame = useRef<HTMLElement>(null);
  const [{ busy, withdrawn, error }, setAttempt] = useState<{
    busy?: boolean;
    withdrawn?: boolean;
    error?: string;
  }>({});
  const anyoneMayApprove = useSession(({ status }) => status?.tokens === false);
  const { pending, settled, first, progress } = fate;
  // History is not read while an answer streams.
  const stage = fate.answered ? "answered" : (settled?.outcome ?? (withdrawn ? "cancelled" : fate.stage));
  const waits = stage === "waiting" || stage === "asked";
  const Icon = SIGNS[stage as keyof typeof SIGNS] ?? (UNRUN.includes(stage) ? Ban : TriangleAlert);
  const tone =
    waits || stage === "running"
      ? ""
      : stage === "ok"
        ? "closed ok"
        : UNRUN.includes(stage) || fate.answered
          ? "closed"
          : "closed bad";
  const isApproval = pending.on === "approval";
  const heading = named(isApproval ? t.pendingStages : t.callbackStages, stage, named(t.outcomes, stage));
  const tool = named(t.toolNames, name);
  const [question, ...details] = unmask(pending.message || tool).split("\n");
  const approver = devName() === "manager" ? "director" : "manager";

  const withdraw = async () => {
    // The button goes.
    frame.current?.focus({ preventScroll: true });
    setAttempt({ busy: true });
    try {
      await approvals.withdraw(pending.id);
      setAttempt({ withdrawn: true });
    } catch (problem) {
      setAttempt({ error: explain(problem) });
    }
    conversation.sync();
  };

  return (
    <section className={`approval ${tone}`} ref={frame} tabIndex={-1}>
      <header>
        <Icon className={stage === "running" ? "spin" : undefined} />
        <h2 aria-live="polite">
          {heading} · {tool}
        </h2>
        {waits && <TimeLeft until={pending.expiresAt} />}
      </header>
      <div className="approval-body">
        <div className={settled?.edited ? "superseded" : undefined}>
          <p className="question">{question}</p>
          {details.length > 0 && <p className="details">{details.join("\n")}</p>}
          {waits && isApproval && <p className="details">{t.pendingHelp}</p>}
        </div>
        {waits && !isApproval && progress && (
          <div className="headway">
            {progress.message && <p className="details">{unmask(progress.message)}</p>}
            {typeof progress.fraction === "number" && (
              <progress value={progress.fraction} aria-label={question} />
            )}
          </div>
        )}
        {settled?.edited && <Section title={t.asEdited} json={args} labelled />}
        {settled && <Outcome settled={settled} />}
        <ToolFiles files={first?.metadata?.files ?? []} undelivered={first?.metadata?.undelivered ?? []} />
        {error && <Notice tone="bad">{error}</Notice>}
        {stage === "waiting" && isApproval && (
          <div className="row choices">
            <button type="button" className="button" disabled={busy} onClick={withdraw}>
              <Ban />
              {t.withdraw}
            </button>
            {anyoneMayApprove && (
              <button
                type="button"
                className="button quiet"
                onClick={() => open(`/approvals?as=${approver}`, "_blank", "noopener")}
              >
                {t.tryAs(approver)}
              </button>
            )}
          </div>
        )}
      </div>
    </section>
  );
}

function Outcome({ settled: { outcome, content, ui_schema } }: { settled: Settled }) {
  const t = useWords();
  const card = ui_schema && readCard(parseJson(content).value);
  if (card) return <CardView card={card} />;
  const failure = readFailure(content);
  if (UNRUN.includes(outcome)) {
    const reason = reasonIn(failure);
    return reason && <p className="text">{t.theirReason(unmask(reason))}</p>;
  }
  return <Section title={t.result} json={failure?.message ?? content} />;
}
