/** Each run as a waterfall. It is a list, so a screen reader gets the same facts in the same order. */

import { Fragment, useEffect, useState } from "react";
import { useStore } from "zustand";
import { api, hasStatus, type Run, type Step, type Usage } from "../api";
import { DownloadButton } from "../cards/Files";
import type { Conversation } from "../chat/conversation";
import { duration, unmask } from "../format";
import { localeOf, usePreferences } from "../preferences";
import { useSession } from "../session";
import { Notice, useNow } from "../shell/controls";
import { explain, named, useWords, type Words } from "../words";

const TURNS = 10;
const MOST_TURNS = 200;

export function Timeline({ conversation }: { conversation: Conversation }) {
  const t = useWords();
  const [turns, setTurns] = useState(TURNS);
  const { runs, nextCursor, error } = useTimeline(conversation, turns);
  const savesCases = useSession(({ status }) => status?.cases);
  if (error) return <Notice tone="bad">{error}</Notice>;
  if (!runs?.length) return <p className="blank">{runs ? t.noRuns : t.loading}</p>;
  return (
    <>
      <p className="legend" aria-hidden>
        <span className="model">{t.modelCall}</span>
        <span className="tool">{t.toolCall}</span>
        <span className="guard">{t.guard}</span>
      </p>
      {runs
        .map((run, index) => (
          <Waterfall key={run.runId} run={run} title={nextCursor ? undefined : t.run(index + 1)} />
        ))
        .reverse()}
      {nextCursor && turns < MOST_TURNS && (
        <button
          type="button"
          className="button quiet"
          onClick={() => setTurns(Math.min(MOST_TURNS, turns * 3))}
        >
          {t.earlierRuns}
        </button>
      )}
      {savesCases && (
        <div className="case">
          <DownloadButton
            read={() => api.testCase(conversation.id)}
            name={`${conversation.id}.yaml`}
            label={t.saveCase}
            explains
          />
          <small>{t.caseHelp}</small>
        </div>
      )}
    </>
  );
}

function useTimeline(conversation: Conversation, turns: number) {
  const [found, setFound] = useState<{ runs?: Run[]; nextCursor?: string | null; error?: string }>({});
  const status = useStore(conversation.store, (state) => state.status);
  const count = useStore(conversation.store, (state) => state.messages.length);
  const ratings = useStore(conversation.store, ({ messages }) =>
    messages.map(({ metadata }) => metadata?.feedback?.rating).join(),
  );
  const pending = useStore(conversation.store, (state) =>
    state.pending.map((it) => it.id + it.status).join(),
  );
  // biome-ignore lint/correctness/useExhaustiveDependencies: a new rating or decision is a new step
  useEffect(() => {
    let timer: number | undefined;
    let wanted = true;
    const load = async () => {
      const page = await api
        .timeline(conversation.id, turns)
        .catch((error) => (hasStatus(error, 404) ? { runs: [] } : { error: explain(error) }));
      if (!wanted) return;
      setFound(page);
      if (status === "running" || "error" in page) timer = setTimeout(load, 1000);
    };
    if (count) load();
    else setFound({ runs: [] });
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [conversation, turns, status, count, ratings, pending]);
  return found;
}

function Waterfall({ run, title, nested }: { run: Run; title?: string; nested?: boolean }) {
  const t = useWords();
  const now = useNow(run.status === "running" ? 250 : undefined);
  const began = Date.parse(run.startedAt);
  const offset = (step: Step) => Date.parse(step.at) - began;
  const total = Math.max(
    1,
    run.durationMs ?? now - began,
    // Not feedback, a late result, a callback, a sub-agent or an approved call, which may end days after the run.
    ...run.steps
      .filter(
        (step) =>
          takesTime(step) &&
          step.type !== "callback" &&
          step.type !== "subagent" &&
          offset(step) <= (run.durationMs ?? Infinity),
      )
      .map((step) => offset(step) + (step.durationMs ?? 0)),
  );
  const length = (step: Step) =>
    step.durationMs ?? (step.outcome === "running" ? Math.max(0, total - offset(step)) : 0);
  const share = (ms: number) => `${Math.min(100, (100 * ms) / total)}%`;
  const time = new Date(began).toLocaleTimeString(usePreferences(localeOf));
  let stage: Step["stage"];

  return (
    <article className="run">
      <header>
        <h2>{title ?? time}</h2>
        <span className={`tag ${run.status}`}>
          {run.error
            ? named(t.outcomes, run.error)
            : run.status === "waiting"
              ? t.outcomes.asked
              : t.statuses[run.status]}
        </span>
        <b>{duration(total)}</b>
      </header>
      <p className="faint">
        {note(
          title && time,
          !nested && named(t.agentNames, run.agent),
          named(t.purposes, run.purpose ?? "", ""),
          run.origin && run.origin !== "user" && named(t.origins, run.origin),
          tokens(run.usage, t),
          run.outsideContent && t.outcomes.untrusted,
        )}
      </p>
      <ol>
        {[...run.steps.entries()].map(([place, step]) => {
          const enters = step.stage && step.stage !== stage && step.stage;
          stage = step.stage ?? stage;
          const { name, remark, message = step.message, failed } = described(step, t);
          return (
            <Fragment key={place}>
              {enters && <li className="stage eyebrow">{named(t.stageNames, enters)}</li>}
              <li className={`span ${step.type} ${failed ? "failed" : ""}`}>
                <span className="span-name">{name}</span>
                <span className="track" aria-hidden>
                  <i
                    style={{
                      left: share(offset(step)),
                      width:
                        takesTime(step) && offset(step) <= total
                          ? share(Math.min(length(step), total - offset(step)))
                          : undefined,
                    }}
                  />
                </span>
                <span className="span-time">{takesTime(step) && duration(length(step))}</span>
                {remark && <small>{remark}</small>}
                {message && <p className="cause">{unmask(message)}</p>}
                {step.runs?.map((own) => (
                  <Waterfall key={own.runId} run={own} title={named(t.agentNames, own.agent)} nested />
                ))}
              </li>
            </Fragment>
          );
        })}
      </ol>
      {run.traceId && !nested && (
        <p className="trace faint">
          {t.traceId} <code>{run.traceId}</code>
        </p>
      )}
    </article>
  );
}

const takesTime = ({ type }: Step) => type !== "guard" && type !== "feedback";
const note = (...parts: unknown[]) => parts.filter(Boolean).join(" · ");

function described(
  step: Step,
  t: Words,
): { name: string; remark: string; message?: string; failed?: boolean } {
  const tool = step.tool && named(t.toolNames, step.tool);
  if (step.type === "feedback") return { name: t.feedbackStep, remark: t.ratings[step.rating ?? "none"] };
  if (step.type === "guard") {
    const name = named(t.guards, step.guard ?? "");
    const decision = named(t.outcomes, step.decision ?? "");
    const reason = typeof step.reason === "string" ? step.reason : "";
    // This guard's reason is no name, but what the model was told.
    if (step.guard === "finish") return { name, remark: decision, message: reason };
    if (step.guard === "output") return { name, remark: note(decision, t.didNotFit) };
    return {
      name,
      remark: note(
        step.guard === "approver" ? named(t.approverDecisions, step.decision ?? "", decision) : decision,
        named(t.outcomes, reason),
        tool,
      ),
      failed: step.decision === "failed",
    };
  }
  const outcome = step.outcome ?? "ok";
  const ending = outcome !== "ok" && named(t.outcomes, outcome);
  return {
    name: named(
      { model: t.modelCall, tool: t.toolCall, speech: t.speechStep, subagent: t.agent, ...t.stepPurposes },
      step.purpose ?? step.type,
    ),
    remark: note(
      tool,
      ending,
      step.model,
      tokens(step.usage, t),
      step.outsideContent && t.outcomes.untrusted,
    ),
    failed: !["ok", "running", "asked", "pending", "cancelled", "cut_short"].includes(outcome),
  };
}

function tokens(usage: Usage[] | undefined, t: Words): string {
  if (!usage?.length) return "";
  const sum = (key: keyof Usage) => usage.reduce((total, item) => total + (item[key] ?? 0), 0);
  return t.tokens(sum("inputTokens"), sum("outputTokens"));
}
