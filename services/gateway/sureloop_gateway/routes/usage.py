"""Tokens and cost: the caller's own, and for an administrator their tenant's."""

from typing import Any, Self

from fastapi import APIRouter
from pydantic import Field

from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.pages import Limit, next_cursor, place_of, time_of
from sureloop_gateway.routes.administrators import TheAdmin, admin_router
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_gateway.usage import By, Spent, Usage
from sureloop_platform.users.accounts import Account
from sureloop_platform.users.ids import subject_of, tenant_of
from sureloop_platform.users.quotas import own_quota, spent_today

router = APIRouter()
_admin = admin_router()

_MOST_DAYS = 30


class Day(Spent):
    day: str


class Quota(Wire):
    tokens_per_day: int
    used_today: int


class UserUsage(Spent):
    days: list[Day]
    quota: Quota | None

    @classmethod
    async def read(cls, gateway: Gateway, usage: Usage, user_id: str, account: Account) -> Self:
        quota = None
        if (tokens := own_quota(gateway.settings, account)) is not None:
            used, _ = await spent_today(gateway.ports.database, user_id)
            quota = Quota(tokens_per_day=tokens, used_today=used)
        days = [Day.of(row, day=row.name) for row in await usage.days_of_user(user_id, _MOST_DAYS)]
        return cls.of(await usage.of_user(user_id), days=days[::-1], quota=quota)


def _if_chosen() -> Any:
    return Field(default=None, exclude_if=lambda name: name is None)


class Group(Spent):
    user: str | None = _if_chosen()
    agent: str | None = _if_chosen()
    model: str | None = _if_chosen()
    day: str | None = _if_chosen()


class UsagePage(Wire):
    usage: list[Group]
    next_cursor: str | None


@router.get("/v1/me/usage", tags=["about"])
async def read_usage(gateway: TheGateway, user: TheUser, since: str = "", until: str = "") -> UserUsage:
    """`days` are the latest 30 that had any usage, the oldest first."""
    usage = Usage(gateway.ports.database, time_of(since, "since"), time_of(until, "until"))
    async with promptly():
        return await UserUsage.read(gateway, usage, user.id, user.account)


@_admin.get("/usage")
async def list_usage(
    gateway: TheGateway,
    admin: TheAdmin,
    by: By = "day",
    since: str = "",
    until: str = "",
    cursor: str = "",
    limit: Limit = 50,
) -> UsagePage:
    """The latest day comes first. Users, agents and models are in the order of their names."""
    usage = Usage(gateway.ports.database, time_of(since, "since"), time_of(until, "until"))
    place = place_of(cursor)
    async with promptly():
        rows = await usage.of_tenant(tenant_of(admin.id), by, place[1] if place else None, limit + 1)
    return UsagePage(
        usage=[
            Group.of(row, **{by: subject_of(row.name) if by == "user" else row.name}) for row in rows[:limit]
        ],
        next_cursor=next_cursor(rows, limit, lambda row: (0, row.name)),
    )


router.include_router(_admin)
