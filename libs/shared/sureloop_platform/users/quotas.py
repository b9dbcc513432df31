"""Daily quotas of tokens. A model call is counted as its reply is logged, and checked before it is made."""

from datetime import UTC, datetime
from typing import Any, Literal

from sqlalchemy import ClauseElement, bindparam, func, select

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop.runtime import clock
from sureloop_platform.db.tables import accounts, usage
from sureloop_platform.settings import Settings
from sureloop_platform.users.accounts import Account
from sureloop_platform.users.ids import account_key, tenant_of


def day_of(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).date().isoformat()


def _select_spent(_: bool) -> ClauseElement:
    def spent(user_id: Any) -> Any:
        tokens = select(func.sum(usage.c.input_tokens + usage.c.output_tokens))
        today = usage.c.tenant == bindparam("tenant"), usage.c.day == bindparam("day")
        return tokens.where(*today, usage.c.user_id == user_id).scalar_subquery()

    erased = select(accounts.c.erased_tokens).where(
        accounts.c.key == bindparam("key"), accounts.c.erased_day == bindparam("day")
    )
    return select(spent(bindparam("user_id")), erased.scalar_subquery(), spent(""))


_SPENT = Statement(_select_spent)


async def spent_today(database: Database, user_id: str) -> tuple[int, int]:
    """By the user, and by their whole tenant."""
    [row] = await database.fetch(
        _SPENT, user_id=user_id, tenant=tenant_of(user_id), key=account_key(user_id), day=day_of(clock.now())
    )
    own, erased, tenants = (int(tokens or 0) for tokens in row)
    return own + erased, tenants


def own_quota(settings: Settings, account: Account) -> int | None:
    return settings.user_tokens_per_day if account.tokens_per_day is None else account.tokens_per_day


async def used_up(
    database: Database, settings: Settings, user_id: str, account: Account
) -> Literal["user", "tenant"] | None:
    """Whose quota is. Where there is none, nothing is read."""
    own, shared = own_quota(settings, account), settings.tenant_tokens_per_day
    if own is None and shared is None:
        return None
    by_user, by_tenant = await spent_today(database, user_id)
    if own is not None and by_user >= own:
        return "user"
    return "tenant" if shared is not None and by_tenant >= shared else None
