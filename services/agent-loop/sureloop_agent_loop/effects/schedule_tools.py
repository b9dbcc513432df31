"""The tools of `schedules.*`. A schedule's id follows from its call's, so a repeat makes no second one."""

from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, ValidationError

from sureloop.protocol.events import CallCommand, RunCall
from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.calls import CANCELLED
from sureloop_platform.agents.own_tools import CANCEL_SCHEDULE, LIST_SCHEDULES, SCHEDULE_MESSAGE
from sureloop_platform.schedules.store import Schedule, Schedules, TooMany, schedule_id
from sureloop_platform.schedules.timing import BadSchedule
from sureloop_platform.thread.state import State

_MOST_LISTED = 100
# Another replica may be making it just now, or it may have fired and gone.
_STOPPED = Outcome.failure(
    "outcome_unknown", "The run was stopped. The schedule may or may not have been set."
)


class _New(BaseModel, extra="forbid"):
    message: str
    at: str | None = None
    cron: str | None = None


class _Named(BaseModel):
    id: str


async def run(schedules: Schedules, command: CallCommand, state: State) -> Outcome:
    user_id = command.thread.user_id
    if not isinstance(command, RunCall):
        if command.tool != SCHEDULE_MESSAGE.name:
            return CANCELLED
        made = await schedules.get(user_id, schedule_id(command.call_id))
        return Outcome(content=dump_json(_described(made)), trusted=True) if made else _STOPPED
    if command.tool == LIST_SCHEDULES.name:
        found = await schedules.listing(user_id, None, _MOST_LISTED)
        # What a model wrote in another thread may have been steered by outside content there.
        is_foreign = any(it.by_model and it.thread_id != command.thread.id for it in found)
        return Outcome(content=dump_json([_described(it) for it in found]), trusted=not is_foreign)
    try:
        return Outcome(content=dump_json(await _perform(schedules, command, state)), trusted=True)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        return Outcome.failure("invalid_arguments", f"{shorten(str(first['loc'][0]), 64)}: {first['msg']}")
    except BadSchedule as bad:
        return Outcome.failure("invalid_arguments", f"{bad.field}: {bad}")
    except TooMany as refusal:
        return Outcome.failure("tool_failed", str(refusal))


async def _perform(schedules: Schedules, call: RunCall, state: State) -> Any:
    user_id = call.thread.user_id
    if call.tool == CANCEL_SCHEDULE.name:
        was_there = await schedules.delete(user_id, _Named.model_validate_json(call.arguments).id)
        return "It is cancelled." if was_there else "No schedule has that id now."
    assert call.tool == SCHEDULE_MESSAGE.name
    new = _New.model_validate_json(call.arguments)
    made = await schedules.create(
        schedule_id(call.call_id),
        user_id,
        call.caller,
        agent=state.current.agent,
        thread=(call.thread.id, state.epoch),
        by_model=True,
        **new.model_dump(),
    )
    return _described(made)


def _described(schedule: Schedule) -> dict[str, Any]:
    next_at = datetime.fromtimestamp(schedule.next_at, ZoneInfo(schedule.timezone))
    return {
        "id": schedule.id,
        "message": shorten(schedule.message, 200),
        "next": "paused"
        if schedule.due_at is None
        else f"{next_at:%A %Y-%m-%d %H:%M} in {schedule.timezone}",
        **({"cron": schedule.cron} if schedule.cron else {}),
    }
