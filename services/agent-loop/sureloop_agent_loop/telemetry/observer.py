"""What each committed decision means for metrics, logs and the run's span."""

import logging
from collections.abc import Iterable
from typing import get_args

from sureloop.protocol.failures import StopCode
from sureloop.protocol.values import Thread
from sureloop.telemetry import tracing
from sureloop.telemetry.logs import about
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.models.litellm_table import dollars
from sureloop_platform import metrics
from sureloop_platform.agents.tool_matching import matching
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.decisions import decisions_in
from sureloop_platform.thread.state import Pending, Sent, Turn
from sureloop_platform.thread.values import Usage

logger = logging.getLogger(__name__)

_TOKEN_KINDS = ("input", "output", "reasoning", "cached_input", "cache_write_input")


class Observer:
    def __init__(self, agent_names: Iterable[str]) -> None:
        # Prometheus sees no increase in a counter that is born at 1.
        for agent in agent_names:
            for ending in ("completed", "waiting", "cancelled", *get_args(StopCode)):
                metrics.RUNS.labels(agent, ending)
            for guard, decision in (
                ("approver", "asked"),
                ("input_check", "broke"),
                ("output_check", "broke"),
            ):
                metrics.GUARD_DECISIONS.labels(agent, guard, decision)
        for kind in ("worker_lost", "handed_over", "late_result"):
            metrics.RECOVERIES.labels(kind)

    def saw(self, thread: Thread, draft: Draft) -> None:
        for state, entry in zip(draft.states, draft.entries, strict=True):
            turn = next((turn for turn in state.unfinished if turn.number == entry.turn), None)
            if isinstance(entry, e.RunRefused):
                metrics.RUNS.labels("", entry.code).inc()
            elif isinstance(entry, e.SummaryWritten | e.SummaryFailed) and state.summarising:
                _count_decisions(state.summarising.agent, entry)
                if entry.usage:
                    self._count_usage(entry.usage)
            elif isinstance(entry, e.ResultCameLate):
                metrics.RECOVERIES.labels("late_result").inc()
            elif (pending := state.pending_call(vars(entry).get("call_id", ""))) and not isinstance(
                entry, e.CallFinished
            ):
                _take_pending(thread, pending, entry)
            elif turn:
                self._take(thread, turn, entry, draft)

    def _take(self, thread: Thread, turn: Turn, entry: e.Entry, draft: Draft) -> None:
        _count_decisions(turn.agent, entry)
        if isinstance(entry, e.ModelReplied | e.AttemptFailed) and entry.usage:
            self._count_usage(entry.usage)
        if isinstance(entry, e.AttemptFailed) and entry.fault in ("worker_lost", "handed_over"):
            metrics.RECOVERIES.labels(entry.fault).inc()
        elif isinstance(entry, e.CallFinished) and not entry.pending:
            _count_call(thread, turn, entry, draft)
        elif isinstance(entry, e.RunEnded):
            _end_run(thread, turn, entry)

    def _count_usage(self, usage: Usage) -> None:
        for kind in _TOKEN_KINDS:
            if (count := getattr(usage, f"{kind}_tokens") or 0) > 0:
                metrics.MODEL_TOKENS.labels(usage.model, kind).inc(count)
        if (cost := dollars(usage)) is not None:
            metrics.MODEL_COST.labels(usage.model).inc(max(0, cost))


def accepted_at(turn: Turn) -> float:
    """Of the turn's latest run."""
    return turn.requested_at if len(turn.run_ids) == 1 else turn.running_since or turn.requested_at


def _count_decisions(agent: str, entry: e.Entry) -> None:
    for guard, decision, *_ in decisions_in(entry):
        metrics.GUARD_DECISIONS.labels(agent, guard, decision).inc()


def _take_pending(thread: Thread, pending: Pending, entry: e.Entry) -> None:
    _count_decisions(pending.agent, entry)
    if isinstance(entry, e.CallSettled):
        if isinstance(pending.call.phase, Sent):
            seconds = entry.at - pending.call.phase.sent_at
            metrics.TOOL_SECONDS.labels(pending.toolset, entry.tool).observe(seconds)
        _count_outcome(thread, pending, pending.toolset, entry)


def _count_call(thread: Thread, turn: Turn, finished: e.CallFinished, draft: Draft) -> None:
    """Only for a name that is in the catalog. A model or a frontend may make up any number of others."""
    call = turn.call(finished.call_id)
    if call and isinstance(call.phase, Sent):
        toolset = call.phase.toolset
        metrics.TOOL_SECONDS.labels(toolset, call.name).observe(finished.at - call.phase.sent_at)
    else:
        patterns = draft.world.agents[turn.agent_version].plan[turn.stage].tools or ()
        if not (owners := matching(patterns, draft.world.toolsets).get(finished.tool)):
            return
        toolset = owners[0].toolset
    _count_outcome(thread, turn, toolset, finished)


def _count_outcome(
    thread: Thread, turn: Turn | Pending, toolset: str, finished: e.CallFinished | e.CallSettled
) -> None:
    metrics.TOOL_CALLS.labels(toolset, finished.tool, finished.outcome.error or "ok").inc()
    if finished.outcome.error == "outcome_unknown":
        with about(thread, turn.run_id, turn.traceparent):
            logger.warning(
                "The outcome of call %s to %s.%s is unknown", finished.call_id, toolset, finished.tool
            )


def _end_run(thread: Thread, turn: Turn, ended: e.RunEnded) -> None:
    code, began = ended.stop.code if ended.stop else None, accepted_at(turn)
    metrics.RUNS.labels(turn.agent, code or ended.status).inc()
    metrics.RUN_SECONDS.labels(turn.agent).observe(ended.at - began)
    if logger.isEnabledFor(level := logging.WARNING if code else logging.DEBUG):
        with about(thread, turn.run_id, turn.traceparent):
            logger.log(level, "A run of %s ended as %s", turn.agent, code or ended.status)
    if tracing.is_on():
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": turn.agent,
            "gen_ai.agent.version": turn.agent_version,
            "gen_ai.conversation.id": thread.key,
            "sureloop.run.id": turn.run_id,
            "sureloop.run.ending": code or ended.status,
        }
        paused = [tracing.run_traceparent(turn.earlier_traceparent, run_id) for run_id in turn.run_ids[-2:-1]]
        name = f"invoke_agent {turn.agent}"
        tracing.record_run(name, turn.traceparent, turn.run_id, (began, ended.at), attributes, paused, code)
