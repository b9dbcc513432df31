"""A runner's side of approval. The tool's approval function runs each time, even after a person approves."""

import json
import logging
from collections.abc import Awaitable, Callable

from sureloop.protocol.events import RunCall
from sureloop.protocol.record import replace
from sureloop.protocol.values import Outcome, Question, Reply, ToolSpec, holds
from sureloop.runtime.errors import Outage
from sureloop.tools.arguments.signature import Arguments
from sureloop.tools.context import ToolContext
from sureloop.tools.invoke import invoke
from sureloop.tools.runner.results import question_of, refusal_of
from sureloop.tools.toolset import ApprovalFunction
from sureloop.tools.values import Ask, ToolError

logger = logging.getLogger(__name__)

# Stands for the verdict of a function that failed, hung or returned something else.
NO_VERDICT = Question()


async def verdict_of(ask: ApprovalFunction, context: ToolContext, arguments: Arguments) -> Reply | None:
    """Only a plain None lets the call through."""
    try:
        verdict = await invoke(ask, context, arguments)
        if isinstance(verdict, Ask):
            return question_of(verdict)
        return None if verdict is None else NO_VERDICT
    except ToolError as refusal:
        return refusal_of(refusal)
    except Outage:
        raise
    except Exception:
        logger.exception("An approval function failed in call %s, so a person is asked", context.call_id)
        return NO_VERDICT


async def objection(
    call: RunCall, spec: ToolSpec, verdict: Reply | None, judge: Callable[[str], Awaitable[Reply | None]]
) -> Reply | None:
    """Why the call may not run now. `judge` gives the verdict on other arguments."""
    if not call.approved:
        verdict = verdict or _by_policy(call, spec)
        if isinstance(verdict, Question):
            return replace(verdict, approver=verdict.approver or spec.approver, approvals=call.approvals)
        return verdict
    if isinstance(verdict, Outcome):
        return verdict
    approval = call.approval
    if verdict is NO_VERDICT:
        # It might have named an approver, and a value that breaks it must not get past its limits.
        what = "change" if approval and approval.edited else "call"
        return Outcome.failure("tool_failed", f"The tool could not check this {what}.")
    approver = (verdict and verdict.approver) or spec.approver
    if approver and not _is_by_approver(call, approver):
        if approval and approval.by and approval.edited:
            return Outcome.failure("tool_failed", f"With this change, it needs someone who holds {approver}.")
        return replace(verdict or Question(), approver=approver, approvals=call.approvals)
    if verdict is None or approval is None:
        return None
    # An edit changes the question too, so it is the arguments that were shown that are judged again.
    now: Reply | None = verdict
    if approval.edited and approval.unedited_arguments:
        now = await judge(approval.unedited_arguments) or Question()
    if isinstance(now, Question) and now.identity == approval.question:
        return None
    return replace(verdict, approver=approver, approvals=call.approvals)


def _is_by_approver(call: RunCall, scope: str) -> bool:
    """The loop has checked this too, but it may know an older policy, or none."""
    approval = call.approval
    return approval is not None and call.approved_by != call.thread.user_id and holds(approval.scopes, scope)


def without_ending_an_edit(call: RunCall, reply: Reply) -> Reply:
    """A person whose edit is refused is told why, and may decide again."""
    is_refusal = isinstance(reply, Outcome) and reply.error in ("invalid_arguments", "tool_failed")
    if isinstance(reply, Outcome) and is_refusal and call.approval and call.approval.edited:
        return Question(approvals=call.approvals, refusal=json.loads(reply.content)["error"]["message"])
    return reply


def _by_policy(call: RunCall, spec: ToolSpec) -> Question | None:
    if spec.approval == "if_untrusted" and call.tainted:
        return Question(why="untrusted")
    return Question() if spec.approval == "always" else None
