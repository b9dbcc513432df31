import { Ban, Check, Clock } from "lucide-react";
import { useEffect, useState } from "react";
import { approvals, hasStatus } from "../api";
import { Approval } from "../approvals/Approval";
import type { Answer, Decision } from "../approvals/answers";
import { moment, unmask } from "../format";
import { pathOf } from "../router";
import { Notice } from "../shell/controls";
import { inTab } from "../storage";
import { explain, useWords } from "../words";
import { amend, type Item, refreshInbox } from "./inbox";

interface Attempt {
  sending?: boolean;
  /** It was an edit, so a refusal is news for this person. */
  edited?: boolean;
  /** The server took the edit before its tool had checked it. */
  checking?: boolean;
  error?: string;
}

export function InboxItem({ item }: { item: Item }) {
  const t = useWords();
  const { id, status, threadId, decidedBy, decidedAt } = item;
  const [answer, change] = useAnswer(id);
  const [{ sending, edited, checking, error }, setAttempt] = useState<Attempt>({});

  const decide = async ({ approved, editedArgs, reason }: Decision) => {
    const attempt: Attempt = { edited: Boolean(editedArgs) };
    setAttempt({ sending: true });
    try {
      const { checking, arguments: _, ...now } = await approvals.decide(id, { approved, editedArgs, reason });
      // An edit that is still being checked may be refused, and its form is then needed again.
      if (!checking) change(undefined);
      attempt.checking = checking;
      await refreshInbox();
      if (!checking) amend(id, { ...now, ...(editedArgs && { arguments: editedArgs }) });
    } catch (problem) {
      attempt.error = explain(problem);
      attempt.edited &&= hasStatus(problem, 422);
      await refreshInbox();
    }
    setAttempt(attempt);
  };

  const closed = status !== "waiting" && !sending;
  // The form stays on this page, but need not come back on another.
  useEffect(() => {
    if (closed) inTab.set(keyOf(id), undefined);
  }, [closed, id]);
  const refusal = edited && !closed ? item.refusal : null;
  const Icon = status === "approved" ? Check : status === "expired" ? Clock : Ban;
  return (
    <Approval
      asked={{
        ...item,
        args: item.arguments,
        message: item.toolMessage,
        refusal,
        approved: closed && status === "approved",
        changed: /\.\d+$/.test(id),
        forApprover: Boolean(item.approver),
      }}
      heading={closed ? t.decisions[status] : t.needsApproval}
      answer={closed && checking ? {} : answer}
      state={closed ? "closed" : sending ? "sending" : "open"}
      onChange={change}
      onDecide={decide}
      byline={
        <p className="byline">
          {threadId ? t.askedOfYou : t.requestedBy(unmask(item.requestedBy))} · {moment(item.requestedAt)}
          {item.approver && <code>{item.approver}</code>}
          {threadId && (
            <a className="link" href={pathOf({ page: "chat", id: threadId })}>
              {t.openChat}
            </a>
          )}
        </p>
      }
    >
      {error && !refusal && <Notice tone="bad">{error}</Notice>}
      {closed && answer.form && !checking && <Notice tone="bad">{t.overtaken}</Notice>}
      <div className="verdict" role="status">
        {closed && (
          <p className="decided">
            <Icon />
            <span>
              {decidedBy ? t.decidedBy(t.decisions[status], unmask(decidedBy)) : t.decisions[status]}
              {decidedAt && <span className="faint"> · {moment(decidedAt)}</span>}
              {checking && <small>{t.editUnchecked}</small>}
            </span>
          </p>
        )}
      </div>
    </Approval>
  );
}

const keyOf = (id: string) => `inbox.${id}`;

/** What was typed outlives a reload. Undefined forgets it. */
function useAnswer(id: string) {
  const key = keyOf(id);
  const [answer, setAnswer] = useState<Answer>(() => inTab.get(key) ?? {});
  const change = (changes?: Answer) => {
    const next = changes ? { ...answer, ...changes } : {};
    inTab.set(key, next.form ? next : undefined);
    setAnswer(next);
  };
  return [answer, change] as const;
}
