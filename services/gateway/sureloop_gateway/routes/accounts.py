"""An administrator's view of a user, and what they can set for one."""

from typing import Annotated

from fastapi import Request
from pydantic import Field, StrictBool
from sqlalchemy import func, select

from sureloop_gateway.body import Wire, documented, read_json, validated
from sureloop_gateway.gateway import Gateway, promptly, throttle
from sureloop_gateway.profiles import profile_of
from sureloop_gateway.routes.administrators import NamedUser, TheAdmin, admin_router
from sureloop_gateway.routes.dependencies import TheGateway
from sureloop_gateway.routes.usage import UserUsage
from sureloop_gateway.runs.suspension import stop_all_of
from sureloop_gateway.usage import Usage
from sureloop_platform.db.tables import threads
from sureloop_platform.http.problems import Problem
from sureloop_platform.schedules.store import Schedules
from sureloop_platform.users.commands import recorded
from sureloop_platform.users.ids import subject_of

router = admin_router()


class AccountSummary(Wire):
    id: str
    name: str | None
    timezone: str
    locale: str
    suspended: bool
    # Null where the deployment's setting applies.
    tokens_per_day: int | None
    erasing: bool
    threads: int
    usage: UserUsage


class AccountChange(Wire, extra="forbid"):
    suspended: StrictBool = False
    tokens_per_day: Annotated[int, Field(strict=True, ge=0, le=10**15)] | None = None


@router.get("/users/{sub}")
async def read_account(user_id: NamedUser, gateway: TheGateway) -> AccountSummary:
    """A user who has never come has the defaults, and can be suspended or given a quota beforehand."""
    return await _summary(gateway, user_id)


@router.patch("/users/{sub}", openapi_extra=documented(AccountChange))
async def change_account(
    user_id: NamedUser, request: Request, gateway: TheGateway, admin: TheAdmin
) -> AccountSummary:
    """A field that is left out stays as it was. Suspending a user also stops what they have under way."""
    given = validated(AccountChange, await read_json(request))
    if given.suspended and user_id == admin.id:
        detail = "You cannot suspend yourself, since you could not undo it."
        raise Problem(403, "own_account", detail, field="suspended")
    await throttle(gateway, f"changes:{admin.id}", "make {} changes")
    if arguments := given.model_dump(exclude_unset=True, by_alias=True):
        async with (
            promptly(),
            recorded(gateway.ports.database, "users.change", by=admin.id, about=user_id, arguments=arguments),
        ):
            await gateway.accounts.change(user_id, given.model_dump(exclude_unset=True))
    if given.suspended:
        async with promptly():
            await Schedules(gateway.ports.database, gateway.settings).pause(user_id)
        await stop_all_of(gateway.ports, user_id)
    return await _summary(gateway, user_id)


async def _summary(gateway: Gateway, user_id: str) -> AccountSummary:
    database = gateway.ports.database
    async with promptly():
        account = await gateway.accounts.get(user_id)
        usage = await UserUsage.read(gateway, Usage(database), user_id, account)
        async with database.connect() as connection:
            count = select(func.count()).select_from(threads).filter_by(user_id=user_id, deleted=False)
            listed = (await connection.execute(count)).scalar_one()
    return AccountSummary(
        id=subject_of(user_id),
        **profile_of(account, gateway.settings).model_dump(),
        suspended=bool(account.suspended),
        tokens_per_day=account.tokens_per_day,
        erasing=bool(account.erasing),
        threads=listed,
        usage=usage,
    )
