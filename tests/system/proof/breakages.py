"""Deliberate bugs. A checker that cannot catch them proves nothing."""

from sureloop.tools.runner import execution
from sureloop.tools.runner.ledger import Ledger
from sureloop_agent_loop.core import approvals, decide
from sureloop_agent_loop.core.guards import taint
from sureloop_gateway.runs import submission
from sureloop_gateway.stream.projection import Projection
from sureloop_platform.thread import branches
from sureloop_platform.thread.store import ThreadLog
from sureloop_storage.rows import Rows


def break_ledger(setattr_):
    """Every copy of a call is granted whatever it asks for."""

    async def enter(self, call_id, tool, wish, *, approvals):
        return wish

    async def finish(self, call_id, claim, outcome):
        return outcome

    async def finish_within(self, connection, call_id, claim, outcome):
        return True

    for method in (enter, finish, finish_within):
        setattr_(Ledger, method.__name__, method)


def break_fencing(setattr_):
    """A worker that lost its lease neither finds out nor has its reply refused."""

    async def renew(self, attempts, until, real=ThreadLog.renew):
        await real(self, attempts, until)
        return {attempt_id for _, attempt_id in attempts}

    setattr_(ThreadLog, "renew", renew)
    setattr_(decide, "_is_current", lambda state, _: bool(state.turn and state.turn.attempt))


def break_concerns(setattr_):
    """Neither a repeat nor a doubt asks."""
    setattr_(approvals, "_concern", lambda *_: None)


def break_taint(setattr_):
    """A result is outside content only if its tool says so."""
    setattr_(taint, "by_result", lambda outcome, always: always)


def break_edits(setattr_):
    """An edit forgets the effects of the turns that it replaces."""
    setattr_(branches, "effects_in", lambda _: ())


def break_second_look(setattr_):
    """An approved call runs, whatever its approval function now says."""

    async def objection(call, *rest, real=execution.objection):
        return None if call.approved else await real(call, *rest)

    setattr_(execution, "objection", objection)


def break_refusal(setattr_):
    """A gateway answers 503 before the run's deadline for acceptance has passed."""
    setattr_(submission, "COMMIT_SECONDS", -4)


def break_offsets(setattr_):
    """A stream takes any piece of text as the next."""
    setattr_(Projection, "fits", lambda *_: True)


def break_erasure(setattr_):
    """Storage says that it has erased a folder, and has not."""

    async def erase(self, folder):
        return []

    setattr_(Rows, "erase", erase)


def break_review(setattr_):
    """Storage lets a message's file expire, though its run was accepted."""

    async def review(self, path, folder):
        await self.erase(folder)

    setattr_(Rows, "review", review)


BREAKAGES = {
    "refusal": break_refusal,
    "offsets": break_offsets,
    "erasure": break_erasure,
    "review": break_review,
    "ledger": break_ledger,
    "fencing": break_fencing,
    "concerns": break_concerns,
    "taint": break_taint,
    "edits": break_edits,
    "second look": break_second_look,
}
