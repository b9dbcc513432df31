"""What a user has told us about themselves."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field
from sqlalchemy import bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database.engine import Database
from sureloop.database.statements import Statement
from sureloop_gateway.body import Wire
from sureloop_platform.db.tables import profiles
from sureloop_platform.locales import Locale, Timezone
from sureloop_platform.settings import Settings

_FIELDS = ("name", "timezone", "locale")
_SELECT = Statement(lambda _: select(*profiles.c[_FIELDS]).where(profiles.c.user_id == bindparam("user_id")))


class Profile(Wire):
    model_config = ConfigDict(extra="forbid")

    name: (
        Annotated[str, Field(max_length=100), AfterValidator(lambda name: " ".join(name.split()))] | None
    ) = None
    timezone: Timezone | None = None
    locale: Locale | None = None


class Profiles:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._defaults = Profile(timezone=settings.default_timezone, locale=settings.default_locale)

    async def get(self, user_id: str) -> Profile:
        if not (rows := await self._database.fetch(_SELECT, user_id=user_id)):
            return self._defaults
        return self._defaults.model_copy(update={k: v for k, v in zip(_FIELDS, rows[0], strict=True) if v})

    async def change(self, user_id: str, changes: Profile) -> None:
        """A field that is left out stays as it was. One that is null returns to its default."""
        if values := changes.model_dump(exclude_unset=True):
            insert = (sqlite if self._database.is_sqlite else postgresql).insert(profiles)
            upsert = insert.values(user_id=user_id, **values).on_conflict_do_update(
                index_elements=["user_id"], set_=values
            )
            async with self._database.write() as connection:
                await connection.execute(upsert)
