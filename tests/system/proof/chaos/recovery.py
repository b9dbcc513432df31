"""How long runs stood still, from the times in their logs. The log's clock is the database's, and so ours."""

from itertools import takewhile

from sureloop_platform.thread import entries as e
from sureloop_platform.thread.team_entries import ChildStarted

METHOD = """\
A run is in a worker's hands if the log shows a model attempt of that worker open at the signal.
After SIGKILL the time runs from the signal until another attempt starts, or the run ends.
After SIGTERM the worker goes on streaming its reply, so the time runs from that reply's entry
until the next attempt, tool result, sub-agent or ending; it includes the tool's own 0.1 to 1 s.
Counted from the signal, it also includes the rest of that reply, up to 1.5 s.
A call is in a runner's hands if the tool had started in that process and had no result yet.
A worker is killed with no other fault about. The other times include whatever faults overlapped.
Percentiles are by nearest rank."""

_MOVES = e.AttemptStarted | e.CallFinished | ChildStarted | e.RunEnded
_ATTEMPT_ENDS = e.ModelReplied | e.AttemptFailed


def after_worker(action, faults, logs, *, from_signal):
    times = []
    for fault in _of(faults, action, "agent-loop"):
        for log in logs.values():
            later = _after_open_attempt(fault, log)
            let_go = next((entry for entry in later if isinstance(entry, _ATTEMPT_ENDS)), None)
            moved = next((entry for entry in later if isinstance(entry, _MOVES)), None)
            if let_go and moved:
                times.append(moved.at - (fault.at if from_signal else let_go.at))
    return times


def after_runner_kill(faults, starts, results):
    finished_at = {result.call_id: result.at for result in results}
    return [
        finished_at[start["call_id"]] - fault.at
        for fault in _of(faults, "SIGKILL", "tool-runner")
        for start in starts
        if start["pid"] == fault.pid and start["at"] <= fault.at < finished_at.get(start["call_id"], 0)
    ]


def _of(faults, action, target):
    return [fault for fault in faults if (fault.action, fault.target) == (action, target)]


def _after_open_attempt(fault, log):
    """The entries since the fault, if its victim then held an attempt."""
    # Not all with an early time: the tombstone that ends an erased user's log has none.
    earlier = list(takewhile(lambda entry: entry.at <= fault.at, log))
    marks = [entry for entry in earlier if isinstance(entry, e.AttemptStarted | _ATTEMPT_ENDS)]
    held = marks and isinstance(marks[-1], e.AttemptStarted) and marks[-1].model.endswith(fault.victim)
    return log[len(earlier) :] if held else []
