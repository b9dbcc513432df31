"""Deliberate bugs. A checker that cannot catch them proves nothing."""

import dataclasses
from contextlib import suppress

from sureloop.protocol.record import replace
from sureloop.tools.runner import approval, execution
from sureloop.tools.runner.ledger import Ledger
from sureloop_agent_loop import approval_rows, records
from sureloop_agent_loop.core import approvals, decide, hooks, pending
from sureloop_agent_loop.core.guards import taint
from sureloop_agent_loop.core.prompt import turns
from sureloop_agent_loop.effects import attempts
from sureloop_agent_loop.privacy.runners import Runners
from sureloop_gateway.inbox import Inbox
from sureloop_gateway.runs import deciding, submission
from sureloop_gateway.stream.projection import Projection
from sureloop_platform.http.problems import Problem
from sureloop_platform.thread import branches, fold_calls
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.users import quotas
from sureloop_platform.users.erasures import Erasures
from sureloop_storage.rows import Rows
from tests.system.proof import cause_breakages, team_breakages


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


def break_windows(setattr_):
    """A worker extends its last prompt, whatever has been logged since."""
    setattr_(turns, "_ONLY_ADD", object)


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


def break_approver(setattr_):
    """A runner takes anyone's approval, so an edit may go beyond its approver's scope."""
    setattr_(approval, "_is_by_approver", lambda *_: True)


def break_own_request(setattr_):
    """Neither the gateway, the loop nor the runner minds who asked."""

    def take_decision(draft, decided, real=pending.take_decision):
        draft.world = dataclasses.replace(draft.world, user_id="")
        real(draft, decided)

    setattr_(deciding, "_require_runnable", lambda *_: None)
    setattr_(pending, "take_decision", take_decision)
    break_approver(setattr_)


def break_inbox(setattr_):
    """The inbox lets anyone decide, in any tenant."""
    setattr_(Inbox, "may_decide", lambda *_: True)


def break_approvers_edit(setattr_):
    """An approver's edit is dropped, and the call runs as it was."""

    def take_decision(draft, decided, real=pending.take_decision):
        real(draft, replace(decided, decision=replace(decided.decision, edited_arguments=None)))

    setattr_(pending, "take_decision", take_decision)


def break_first_wins(setattr_):
    """A gateway says that a decision has won, whatever became of it."""

    async def decide_pending(*arguments, real=deciding._decide_pending):
        with suppress(Problem):
            await real(*arguments)

    setattr_(deciding, "_decide_pending", decide_pending)


def break_late_decision(setattr_):
    """A gateway answers 503 while a loop may still take the decision."""
    setattr_(deciding, "COMMIT_SECONDS", -4)


def break_expiry(setattr_):
    """A call waits for longer than its question says."""

    def asked(call, entry, real=fold_calls._asked):
        return real(call, replace(entry, expires_at=entry.expires_at + 5))

    setattr_(fold_calls, "_asked", asked)


def break_settling(setattr_):
    """Nothing withdraws a pending call, and its outcome opens no run."""

    def settle(*arguments, real=pending.settle, **options):
        real(*arguments, **options | {"tells": False})

    setattr_(pending, "settle", settle)
    setattr_(pending, "withdraw", lambda *_, **__: None)


def break_records(setattr_):
    """A denial is recorded as a withdrawal, the audit names no approver, and no usage is counted."""
    setattr_(approval_rows, "_STATUSES", {})
    setattr_(records, "_approver", lambda *_: None)
    setattr_(records, "_usage", lambda *_: [])


def break_checks(setattr_):
    """A check's replacement is ignored."""
    setattr_(hooks, "_words_after", lambda text, *_: text)


def break_quota(setattr_):
    """Only the gateway minds a quota, and it refuses at half."""

    async def used_up(*_):
        return None

    async def spent_today(*arguments, real=quotas.spent_today):
        return [2 * tokens for tokens in await real(*arguments)]

    setattr_(attempts, "used_up", used_up)
    setattr_(quotas, "spent_today", spent_today)


def break_forgetting(setattr_):
    """A user's erasure asks no tool team, and leaves their rows."""

    async def nothing(*_):
        return None

    setattr_(Runners, "ask", nothing)
    setattr_(Erasures, "remove_rows", nothing)


BREAKAGES = {
    **cause_breakages.BREAKAGES,
    "forgetting": break_forgetting,
    "approver": break_approver,
    "own request": break_own_request,
    "inbox": break_inbox,
    "approver's edit": break_approvers_edit,
    "first wins": break_first_wins,
    "late decision": break_late_decision,
    "expiry": break_expiry,
    "settling": break_settling,
    "records": break_records,
    "checks": break_checks,
    "quota": break_quota,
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
    **team_breakages.BREAKAGES,
    "windows": break_windows,
}
