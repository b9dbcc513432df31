"""Handing a thread to staff. Until it comes back, its turns are stored and no model is called."""

import json
from typing import Literal

from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core import calls, notices
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.core.inputs import StaffWrote
from sureloop_platform.agents.spec import NoticeCode
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import OpenCall
from sureloop_platform.thread.team_entries import HandedToStaff, StaffSaid
from sureloop_platform.thread.team_state import WithStaff

_HANDED = Outcome(content=dump_json({"status": "with_staff"}), trusted=True)


def hand_over(draft: Draft, call: OpenCall) -> None:
    calls.close(draft, call, _HANDED)
    reason, seconds = json.loads(call.arguments)["reason"], draft.agent.limits.staff_seconds
    draft.add(HandedToStaff(handover_id=draft.new_id("handover"), reason=reason, seconds=seconds))
    notice = notices.of_staff(draft.agent, "with_staff", draft.turn.caller.locale)
    draft.add(e.NoticeGiven(message_id=draft.new_id("msg"), text=notices.with_effects(notice, draft.state)))


def take(draft: Draft, wrote: StaffWrote) -> None:
    """The gateway has checked who may."""
    request, staff = wrote.request, draft.state.staff
    if wrote.run_is_known or not draft.state.exists:
        return
    if staff is None or staff.id != request.handover_id:
        refused = e.RunRefused(code="invalid_input", message="This thread is no longer with staff.")
        draft.add(refused, turn=0, run_id=request.run_id)
    elif request.text is None:
        _say(draft, staff, request.run_id, "release", _notice(draft, staff, "staff_released"))
    else:
        _say(draft, staff, request.run_id, "reply", request.text)


def expire(draft: Draft) -> None:
    staff = draft.state.staff
    assert staff is not None
    notice = _notice(draft, staff, "staff_expired" if staff.awaits_reply else "staff_released")
    _say(draft, staff, f"expiry-{staff.id}", "expiry", notice)


def _notice(draft: Draft, staff: WithStaff, code: NoticeCode) -> str:
    return notices.of_staff(draft.world.agents[staff.agent_version], code, staff.caller.locale)


def _say(
    draft: Draft, staff: WithStaff, run_id: str, what: Literal["reply", "release", "expiry"], text: str
) -> None:
    """In a run of its own, so that clients hear of it as of any run that the platform opens."""
    resumes = staff.missed and what != "reply"
    run = e.RunAccepted(
        purpose="ask",
        origin="staff",
        chained=resumes,
        agent=staff.agent,
        agent_version=staff.agent_version,
        caller=staff.caller,
    )
    said = StaffSaid(message_id=draft.new_id("msg"), text=text, what=what, resumes=resumes)
    turn = draft.state.turns + 1
    for entry in (run, said):
        draft.add(entry, turn=turn, run_id=run_id)
