"""A user's schedules."""

import secrets
from typing import Annotated, Self

from fastapi import APIRouter, Header, Request
from pydantic import Field, StrictBool

from sureloop.protocol.text import clean_text
from sureloop.protocol.values import Thread
from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import Gateway, promptly, throttle
from sureloop_gateway.pages import Limit, next_cursor, place_of
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_gateway.runs.run_input import PathId, Region
from sureloop_gateway.runs.starting import require_agent
from sureloop_platform.http.problems import Problem, being_erased, invalid
from sureloop_platform.locales import iso_time
from sureloop_platform.schedules.store import Schedule, Schedules, TooMany, schedule_id
from sureloop_platform.schedules.timing import BadSchedule

router = APIRouter(tags=["schedules"])


class NewSchedule(Region, extra="forbid"):
    agent: str
    message: str
    thread_id: PathId | None = None
    at: str | None = Field(default=None, max_length=64)
    cron: str | None = Field(default=None, max_length=200)


class ScheduleChange(Wire, extra="forbid"):
    paused: StrictBool


class ScheduleSummary(Wire):
    id: str
    agent: str
    message: str
    thread_id: str | None
    cron: str | None
    timezone: str
    paused: bool
    # Null while it is paused.
    next_at: str | None
    # Whether the model made it.
    by_model: bool
    created_at: str

    @classmethod
    def of(cls, row: Schedule) -> Self:
        paused = row.due_at is None
        times = {"next_at": None if paused else iso_time(row.next_at), "created_at": iso_time(row.created_at)}
        return cls.model_validate({**row._asdict(), **times, "paused": paused})


class SchedulePage(Wire):
    schedules: list[ScheduleSummary]
    next_cursor: str | None


@router.post("/v1/schedules", status_code=201, openapi_extra=documented(NewSchedule))
async def create_schedule(
    request: Request, gateway: TheGateway, user: TheUser, idempotency_key: Annotated[str, Header()] = ""
) -> ScheduleSummary:
    """Give either `at` or `cron`. Without `threadId`, each firing gets a new thread."""
    given = validated(NewSchedule, await read_json(request))
    require_agent(gateway, user, given.agent)
    await throttle(gateway, f"changes:{user.id}", "make {} changes")
    async with promptly():
        thread = None
        if given.thread_id:
            state = (await gateway.ports.log.head(Thread(user_id=user.id, id=given.thread_id))).state
            if state.deleting:
                raise Problem(409, "busy", "This thread is being deleted.", field="threadId")
            thread = given.thread_id, state.epoch
        try:
            made = await _schedules(gateway).create(
                schedule_id(user.id, idempotency_key or secrets.token_hex(16)),
                user.id,
                gateway.caller(user, given),
                thread=thread,
                admission=user.admission,
                **given.model_dump(include={"agent", "message", "at", "cron"}),
            )
        except BadSchedule as bad:
            raise invalid(bad.field, str(bad)) from None
        except TooMany as refusal:
            if not await gateway.accounts.still_admits(user.admission):
                raise being_erased() from None
            raise Problem(409, "too_many_schedules", str(refusal)) from None
    return ScheduleSummary.of(made)


@router.get("/v1/schedules")
async def list_schedules(
    gateway: TheGateway, user: TheUser, cursor: str = "", limit: Limit = 50
) -> SchedulePage:
    """The newest first. One that fires once is gone when it has."""
    async with promptly():
        rows = await _schedules(gateway).listing(user.id, place_of(cursor), limit + 1)
    return SchedulePage(
        schedules=[ScheduleSummary.of(row) for row in rows[:limit]],
        next_cursor=next_cursor(rows, limit, lambda row: (row.created_at, row.id)),
    )


@router.get("/v1/schedules/{schedule_id}")
async def read_schedule(schedule_id: str, gateway: TheGateway, user: TheUser) -> ScheduleSummary:
    return ScheduleSummary.of(await _own(gateway, user.id, schedule_id))


@router.patch("/v1/schedules/{schedule_id}", openapi_extra=documented(ScheduleChange))
async def change_schedule(
    schedule_id: str, request: Request, gateway: TheGateway, user: TheUser
) -> ScheduleSummary:
    """One that is resumed takes the caller's scopes and claims as they are now."""
    given = validated(ScheduleChange, await read_json(request))
    await throttle(gateway, f"changes:{user.id}", "make {} changes")
    found, schedules = await _own(gateway, user.id, schedule_id), _schedules(gateway)
    async with promptly():
        if given.paused:
            await schedules.pause(user.id, found.id)
        else:
            require_agent(gateway, user, found.agent)
            await schedules.resume(found, gateway.caller(user))
        # It may have fired for the last time just now.
        return ScheduleSummary.of(
            await schedules.get(user.id, found.id) or found._replace(due_at=found.next_at)
        )


@router.delete("/v1/schedules/{schedule_id}", status_code=204)
async def delete_schedule(schedule_id: str, gateway: TheGateway, user: TheUser) -> None:
    found = await _own(gateway, user.id, schedule_id)
    async with promptly():
        await _schedules(gateway).delete(user.id, found.id)


def _schedules(gateway: Gateway) -> Schedules:
    return Schedules(gateway.ports.database, gateway.settings)


async def _own(gateway: Gateway, user_id: str, id_: str) -> Schedule:
    async with promptly():
        if found := await _schedules(gateway).get(user_id, clean_text(id_)):
            return found
    raise Problem(404, "schedule_not_found", "You have no schedule with this id.", field="id")
