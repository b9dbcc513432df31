"""Why each `outcome_unknown` arose, from the signals that were sent and from the tools' own notes."""

from collections import defaultdict

from sureloop_platform.thread.entries import (
    CallbackAwaited,
    CallFinished,
    CallSent,
    CallSettled,
    DeletionAsked,
    StopDecided,
)
from sureloop_platform.thread.team_entries import Dismissed

KILLED, FROZEN, UNHARMED = "its runner was killed", "its runner was frozen", "nothing excuses it"
STOPPED, TIMED_OUT = "its user stopped it", "the tool ran into its own timeout"
NO_CALLBACK = "its callback did not come in time"
METHOD = """\
Only a write that nothing excuses is a violation. A frozen runner cannot be told from a dead one.
A call whose tool never began is put down to either runner's kill or freeze. One tool never ends,
and only its calls count as timeouts: any other deadline that passes is no excuse."""

_ENDLESS_TOOL = "stamp"


def causes(logs, faults, starts):
    """The calls, under each cause."""
    began, by_cause = (
        defaultdict(list),
        {cause: [] for cause in (KILLED, FROZEN, STOPPED, TIMED_OUT, NO_CALLBACK, UNHARMED)},
    )
    for start in starts:
        began[start["call_id"]].append(start)
    for log in logs.values():
        sent_at, awaited, stopped_turns, is_deleted = {}, set(), set(), False
        for entry in log:
            if isinstance(entry, CallSent) and not entry.check_only:
                sent_at.setdefault(entry.call_id, entry.at)
            elif isinstance(entry, StopDecided) and entry.stop.code is None:
                stopped_turns.add(entry.turn)
            elif isinstance(entry, CallbackAwaited):
                awaited.add(entry.call_id)
            elif isinstance(entry, DeletionAsked | Dismissed):
                is_deleted = True
            elif isinstance(entry, CallFinished | CallSettled) and entry.outcome.error == "outcome_unknown":
                own, since = began[entry.call_id], sent_at.get(entry.call_id, entry.at)
                # Stop does not reach a pending call.
                is_stopped = is_deleted or (entry.turn in stopped_turns and isinstance(entry, CallFinished))
                cause = STOPPED if is_stopped else cause_of(since, entry.at, own, faults)
                # The checker sees to it that none was acknowledged.
                cause = NO_CALLBACK if entry.call_id in awaited else cause
                by_cause[cause].append(
                    f"{entry.tool} {entry.call_id}, which {'began' if own else 'never began'}, "
                    f"after {entry.at - since:.1f} s: {entry.outcome.content}"
                )
    return by_cause


def cause_of(sent_at, ended_at, starts, faults):
    """A call whose tool never began has no `starts`, and either runner may have claimed it."""
    met = {
        fault.action
        for fault in faults
        if fault.target == "tool-runner"
        and (not starts or any(start["pid"] == fault.pid for start in starts))
        and fault.at <= ended_at
        and sent_at <= (fault.healed_at if fault.action == "SIGSTOP" else fault.at)
    }
    if met & {"SIGKILL", "SIGSTOP"}:
        return KILLED if "SIGKILL" in met else FROZEN
    return TIMED_OUT if any(start["tool"] == _ENDLESS_TOOL for start in starts) else UNHARMED
