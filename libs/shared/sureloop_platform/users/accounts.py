"""What a user has told us about themselves, and what an administrator has set for them."""

from typing import Any, NamedTuple

from sqlalchemy import ClauseElement, ColumnElement, bindparam, exists, literal, select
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
    erasures: int | None = None


class Admission(NamedTuple):
    """A request that was let in after so many of its user's erasures. It must write nothing after another."""

    user_id: str
    erasures: int

    def holds(self) -> ColumnElement[bool]:
        return not_erased_since(account_key(self.user_id), self.erasures)


def not_erased_since(key: Any, erasures: Any) -> ColumnElement[bool]:
    return ~exists().where(accounts.c.key == key, accounts.c.erasures > erasures)


def _select(_: bool) -> ClauseElement:
    both = select(literal(1)).subquery().outerjoin(profiles, profiles.c.user_id == bindparam("user_id"))
    both = both.outerjoin(accounts, accounts.c.key == bindparam("key"))
    columns = [(profiles if name in profiles.c else accounts).c[name] for name in Account._fields]
    return select(*columns).select_from(both)


_SELECT = Statement(_select)


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._insert = sqlite.insert if database.is_sqlite else postgresql.insert

    async def get(self, user_id: str) -> Account:
        [row] = await self._database.fetch(_SELECT, user_id=user_id, key=account_key(user_id))
        return Account(*row)

    async def still_admits(self, admission: Admission) -> bool:
        return ((await self.get(admission.user_id)).erasures or 0) <= admission.erasures

    async def change_profile(self, admission: Admission, values: dict[str, Any]) -> None:
        row = {"user_id": admission.user_id} | values
        given = select(*(literal(value, profiles.c[name].type) for name, value in row.items()))
        insert = self._insert(profiles).from_select(list(row), given.where(admission.holds()))
        await self._set(insert, "user_id", values)

    async def change(self, user_id: str, values: dict[str, Any]) -> None:
        await self._set(self._insert(accounts).values(key=account_key(user_id), **values), "key", values)

    async def _set(self, insert: postgresql.Insert | sqlite.Insert, key: str, values: dict[str, Any]) -> None:
        if values:
            async with self._database.write() as connection:
                await connection.execute(insert.on_conflict_do_update(index_elements=[key], set_=values))
