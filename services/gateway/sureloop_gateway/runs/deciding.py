"""Getting a decision from the inbox into its thread's log, and learning whether it was the first."""

import asyncio
import secrets
import time
from contextlib import ExitStack, suppress
from functools import partial

from sureloop.protocol.events import DecideApproval, Decision
from sureloop.protocol.values import Thread, is_among
from sureloop.runtime.errors import wait_out
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.runs.run_input import ResumeEntry, RunInput, Verdict
from sureloop_gateway.runs.starting import admit, start_run
from sureloop_gateway.runs.submission import COMMIT_SECONDS, VERDICT_SECONDS, publish_by
from sureloop_gateway.stream.feed import Feed
from sureloop_gateway.views.messages import read_interrupt_id
from sureloop_platform.http.problems import Problem, invalid, unavailable
from sureloop_platform.ports import Ports
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import Pending
from sureloop_platform.thread.store import StoredThread

_Step = e.CallApproved | e.CallSent | e.ApprovalAsked | e.CallSettled | e.CallFinished


async def decide(gateway: Gateway, user: User, thread: Thread, approval_id: str, verdict: Verdict) -> bool:
    """False if it was the first, but its tool has yet to say whether it takes the edit."""
    ports, (call_id, _) = gateway.ports, read_interrupt_id(approval_id)
    with ExitStack() as cleanup:
        feed = Feed(ports, thread, cleanup.enter_context(ports.live.follow(thread.key)))
        async with promptly():
            head = await ports.log.head(thread)
        pending, turn = head.state.pending_call(call_id), head.state.turn
        questions = pending.call.questions if pending else turn.questions if turn else ()
        if (asked := next((it for it in questions if it.id == approval_id), None)) is None:
            raise closed()
        if asked.expires_at <= head.database_time:
            raise closed(expired=True)
        await ports.live.listening(thread.key)
        feed.start_after(head.state.head, caught_up=True)
        if pending:
            await _decide_pending(gateway, user, thread, head, pending, verdict, feed)
        else:
            await _resume(gateway, user, thread, head, approval_id, verdict, feed, cleanup)
        is_edit = verdict.approved and verdict.edited_args is not None
        # What becomes of a sub-agent's call is in a log of its own.
        return not is_edit or (
            not asked.path and await _edit_is_taken(feed, call_id, gateway.settings.accept_seconds)
        )


def closed(*, expired: bool = False) -> Problem:
    if expired:
        return Problem(409, "approval_expired", "Nobody decided this in time, and the call was not run.")
    return Problem(409, "already_decided", "This has been decided or withdrawn already.")


async def _decide_pending(
    gateway: Gateway,
    user: User,
    thread: Thread,
    head: StoredThread,
    pending: Pending,
    verdict: Verdict,
    feed: Feed,
) -> None:
    ports, seconds, call = gateway.ports, gateway.settings.accept_seconds, pending.call
    if verdict.approved:
        _require_runnable(ports, user, thread, pending)
    request = DecideApproval(
        thread=thread,
        id=secrets.token_hex(12),
        decision=Decision(
            call_id=call.id,
            question=read_interrupt_id(call.question_id)[1],
            approved=verdict.approved,
            edited_arguments=verdict.edited_args,
            reason=verdict.reason,
        ),
        approvals=call.approvals,
        by=user.id,
        erasures=user.admission.erasures,
        scopes=user.scopes,
        accept_by=head.database_time + seconds,
    )
    give_up_at = time.monotonic() + seconds + COMMIT_SECONDS
    await publish_by(ports, request, give_up_at)
    first = await _next_step(feed, call.id, give_up_at)
    if first is None:
        first = await _step_in_log(ports, thread, head, pending)
        feed.start_after(first.seq, caught_up=False)
    if not (
        isinstance(first, e.CallApproved | e.CallSettled) and first.by and first.by.decision_id == request.id
    ):
        raise closed(expired=isinstance(first, e.CallSettled) and first.outcome.error == "approval_expired")


async def _step_in_log(ports: Ports, thread: Thread, head: StoredThread, pending: Pending) -> _Step:
    """The decision's deadline has passed, so the log is the last word, if it can still be read."""
    with suppress(TimeoutError):
        async with asyncio.timeout(VERDICT_SECONDS):
            for it in await wait_out(partial(ports.log.turns, thread, pending.turn, pending.turn)):
                if it.seq > head.state.head and isinstance(it, _Step) and it.call_id == pending.call.id:
                    return it
            now = await wait_out(partial(ports.log.head, thread))
            if now.exists and now.state.epoch == head.state.epoch:
                raise unavailable(
                    "No agent loop took the decision in time. Nothing has changed; send it again."
                )
    detail = "We cannot tell if the decision was taken: the database is down, or its thread has been deleted."
    raise Problem(504, "acceptance_unknown", detail, headers={"Retry-After": "2"})


def _require_runnable(ports: Ports, user: User, thread: Thread, pending: Pending) -> None:
    if user.id == thread.user_id:
        raise Problem(403, "own_request", "Someone else must approve this. You can only withdraw it.")
    catalog, name = ports.catalog, pending.call.name
    # An approval cannot be given twice, so it is not spent on a call that would fail.
    if pending.toolset in catalog.offline() or is_among(catalog.switched_off, pending.toolset, name):
        raise unavailable(f"{name} cannot run just now, so this goes on waiting. Try again later.")


async def _resume(
    gateway: Gateway,
    user: User,
    thread: Thread,
    head: StoredThread,
    interrupt_id: str,
    verdict: Verdict,
    feed: Feed,
    cleanup: ExitStack,
) -> None:
    """The user's own interrupt is answered as their app would, in a background run."""
    turn = head.state.current
    if not turn.waiting:
        raise Problem(
            409, "busy", "Its run has not paused yet. Try again shortly.", headers={"Retry-After": "1"}
        )
    await admit(gateway, user, turn.agent)
    answer = ResumeEntry(interrupt_id=interrupt_id, status="resolved", payload=verdict.model_dump())
    given = RunInput(thread_id=thread.id, run_id=f"inbox-{secrets.token_hex(12)}", resume=[answer])
    opening = (
        await start_run(gateway, user, turn.agent, given, None, cleanup, on_disconnect="continue")
    ).opening
    if isinstance(opening, e.RunRefused):
        raise Problem(409 if opening.code == "busy" else 422, opening.code, opening.message)
    if isinstance(opening, e.RunJoined):
        raise closed()
    feed.start_after(opening.seq, caught_up=False)


async def _edit_is_taken(feed: Feed, call_id: str, seconds: float) -> bool:
    give_up_at = time.monotonic() + seconds
    was_checked = False
    while step := await _next_step(feed, call_id, give_up_at):
        if isinstance(step, e.ApprovalAsked) and step.question.refusal:
            raise invalid(
                "editedArgs", f"The change was refused, and this goes on waiting. {step.question.refusal}"
            )
        if isinstance(step, e.CallSent) and not was_checked:
            was_checked = step.check_only
        elif not isinstance(step, e.CallApproved):
            return True
    return False


async def _next_step(feed: Feed, call_id: str, give_up_at: float) -> _Step | None:
    while (left := give_up_at - time.monotonic()) > 0:
        item = await feed.next(left)
        if isinstance(item, _Step) and item.call_id == call_id:
            return item
        if isinstance(item, e.ThreadDeleted):
            break
    return None
