"""The settings that decide whose the stored data is. The database keeps those that it was written under."""

from typing import NamedTuple, Self

from sqlalchemy import delete, exists, insert, or_, select

from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop_platform.db import tables
from sureloop_platform.settings import Settings

_USERS_DATA = (tables.threads, tables.profiles, tables.files, tables.schedules, tables.accounts, tables.usage)
_ACCEPT = "If that is meant, run this with the new settings: sureloop accept-tenants"


class Tenancy(NamedTuple):
    claim: str | None = None
    default_tenant: str | None = None

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(settings.jwt_tenant_claim, settings.default_tenant) if settings.jwt_tenant_claim else cls()


async def stored_tenancy(database: Database) -> Tenancy:
    async with database.connect() as connection:
        return Tenancy(*(await connection.execute(select(tables.tenancy))).first() or ())


async def gateways_tenancy(database: Database, settings: Settings) -> Tenancy:
    """For the loop, which need not have been given those settings."""
    stored = await stored_tenancy(database)
    return stored if stored.claim else Tenancy.of(settings)


async def store_tenancy(database: Database, tenancy: Tenancy) -> None:
    async with database.transaction() as connection:
        await connection.execute(delete(tables.tenancy))
        await connection.execute(insert(tables.tenancy).values(tenancy._asdict()))


async def require_tenancy(database: Database, wanted: Tenancy) -> bool:
    """Refuses a change that would hand a tenant's data to another, or hide it. False if nothing changes."""
    if (stored := await stored_tenancy(database)) == wanted:
        return False
    async with database.connect() as connection:
        has_data = await connection.scalar(select(or_(*(exists().select_from(it) for it in _USERS_DATA))))
    if has_data and (harm := _harm(stored, wanted)):
        raise SetupError(f"{harm} {_ACCEPT}")
    return True


async def adopt_tenancy(database: Database, wanted: Tenancy) -> None:
    if await require_tenancy(database, wanted):
        await store_tenancy(database, wanted)


def _harm(stored: Tenancy, wanted: Tenancy) -> str | None:
    if not stored.claim and wanted.default_tenant:
        return None
    if not stored.claim:
        return (
            "The database holds data from before there were tenants. Name the tenant that it belongs to in "
            "SURELOOP_DEFAULT_TENANT, or nobody will see it."
        )
    if stored.claim != wanted.claim:
        then = (
            "Another claim may give a tenant's name, and so its data, to someone else."
            if wanted.claim
            else "Without it, users of all tenants who have the same `sub` would be one user."
        )
        return f"The data was stored with SURELOOP_JWT_TENANT_CLAIM={stored.claim}. {then}"
    if not stored.default_tenant:
        return (
            "The data was stored without SURELOOP_DEFAULT_TENANT. With it, that tenant would lose what it "
            "has stored, and get any data from before there were tenants."
        )
    then = "go to another, which would lose its own" if wanted.default_tenant else "be hidden from it"
    return (
        f"The data was stored with SURELOOP_DEFAULT_TENANT={stored.default_tenant}. "
        f"That tenant's data would {then}."
    )
