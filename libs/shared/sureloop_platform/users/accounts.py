"""What a user has told us about themselves, and what an administrator has set for them."""

from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, Table, bindparam, literal, select
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop_platform.db.tables import accounts, profiles
from sureloop_platform.users.ids import account_key


class Account(NamedTuple):
    """Every user has one. None stands for what has not been set."""

    name: str | None = None
    timezone: str | None = None
    locale: str | None = None
    suspended: bool | None = None
    tokens_per_day: int | None = None
    erasing: str | None = None


def _select(_: bool) -> ClauseElement:
    both = select(literal(1)).subquery().outerjoin(profiles, profiles.c.user_id == bindparam("user_id"))
    both = both.outerjoin(accounts, accounts.c.key == bindparam("key"))
    columns = [(profiles if name in profiles.c else accounts).c[name] for name in Account._fields]
    return select(*columns).select_from(both)


_SELECT = Statement(_select)


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, user_id: str) -> Account:
        [row] = await self._database.fetch(_SELECT, user_id=user_id, key=account_key(user_id))
        return Account(*row)

    async def change_profile(self, user_id: str, values: dict[str, Any]) -> None:
        await self._set(profiles, {"user_id": user_id}, values)

    async def change(self, user_id: str, values: dict[str, Any]) -> None:
        await self._set(accounts, {"key": account_key(user_id)}, values)

    async def _set(self, table: Table, key: dict[str, str], values: dict[str, Any]) -> None:
        if values:
            insert = (sqlite if self._database.is_sqlite else postgresql).insert(table).values(key | values)
            async with self._database.write() as connection:
                await connection.execute(insert.on_conflict_do_update(index_elements=list(key), set_=values))
