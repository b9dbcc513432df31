"""Deliberate bugs. A checker that cannot catch them proves nothing."""

from sureloop.log.store import ThreadLog
from sureloop.tools.ledger import Ledger
from sureloop_agent_loop.core import decide


def break_ledger(setattr_):
    """Every copy of a call is granted whatever it asks for."""

    async def enter(self, call_id, tool, wish, *, decided):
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


BREAKAGES = {"ledger": break_ledger, "fencing": break_fencing}
