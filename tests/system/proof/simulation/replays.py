"""Records a simulation's threads as cases, and replays each as `sureloop eval run --recorded` does."""

from itertools import takewhile

from sureloop_cli.evals.run import Project, replayed
from sureloop_platform.cases.files import case_text, read_case
from sureloop_platform.cases.masking import without_secrets
from sureloop_platform.cases.recording import Logs, case_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.team_entries import ChildStarted
from tests.system.proof.simulation import cast

PROJECT = Project(cast.AGENTS, {"shop": tuple(cast.shop(None, None, None).specs)})


def replay_each(logs, folder):
    """Returns how many threads were replayed, and what was said of those that failed."""
    # A deleted thread is recorded as it stood before that.
    logs = {
        it: list(takewhile(lambda entry: not isinstance(entry, e.DeletionAsked), logs[it])) for it in logs
    }
    children = {thread.id.rpartition("/")[2]: log for thread, log in logs.items() if thread.is_child}
    results = [
        _replayed(thread.id, Logs(log, dict(_family(log, children))), folder / "case.yaml")
        for thread, log in logs.items()
        if not thread.is_hidden and _can_be_recorded(log)
    ]
    return len(results), [result.detail for result in results if result.outcome != "passed"]


def _can_be_recorded(log):
    turn = fold(log).turn
    return any(isinstance(it, e.RunAccepted) for it in log) and (turn is None or turn.waiting)


def _family(log, children):
    for entry in log:
        if isinstance(entry, ChildStarted):
            yield entry.child.id, (own := children.get(entry.child.id, []))
            yield from _family(own, children)


def _replayed(name, logs, path):
    holders = [it for entry in logs.entries for it in (entry, getattr(entry, "outcome", None))]
    files = {file.id: {} for holder in holders for file in getattr(holder, "files", ())}
    path.write_text(case_text(without_secrets(case_of(logs, PROJECT.toolsets) | {"files": files})))
    return replayed(name, read_case(path), PROJECT)
