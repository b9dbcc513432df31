"""What a user has told us about themselves."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.dialects import postgresql, sqlite

from sureloop.database import Database
from sureloop.regions import Locale, Timezone
from sureloop.settings import Settings
from sureloop.tables import profiles
from sureloop_gateway.body import Wire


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
        query = select(profiles.c.name, profiles.c.timezone, profiles.c.locale).where(
            profiles.c.user_id == user_id
        )
        async with self._database.connect() as connection:
            row = (await connection.execute(query)).mappings().first()
        return self._defaults.model_copy(update={key: value for key, value in (row or {}).items() if value})

    async def change(self, user_id: str, changes: Profile) -> None:
        """A field that is left out stays as it was. One that is null returns to its default."""
        if values := changes.model_dump(exclude_unset=True):
            insert = (sqlite if self._database.is_sqlite else postgresql).insert(profiles)
            upsert = insert.values(user_id=user_id, **values).on_conflict_do_update(
                index_elements=["user_id"], set_=values
            )
            async with self._database.write() as connection:
                await connection.execute(upsert)
