import pytest

from sureloop.database.engine import Database
from sureloop.runtime.errors import SetupError
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.users.accounts import Accounts
from sureloop_platform.users.tenancy import Tenancy, adopt_tenancy, store_tenancy, stored_tenancy

NONE, BARE, HOME = Tenancy(), Tenancy("org"), Tenancy("org", "home")
REFUSED = [
    (NONE, BARE, "Name the tenant that it belongs to"),
    (HOME, NONE, "would be one user"),
    (BARE, NONE, "would be one user"),
    (HOME, Tenancy("org.name", "home"), "SURELOOP_JWT_TENANT_CLAIM=org. Another claim"),
    (HOME, Tenancy("org", "acme"), "SURELOOP_DEFAULT_TENANT=home. That tenant's data would go to another"),
    (HOME, BARE, "would be hidden"),
    (BARE, HOME, "stored without SURELOOP_DEFAULT_TENANT"),
]


async def test_once_there_is_data_the_only_change_is_to_turn_tenants_on_and_name_its_owner(empty_url):
    async with Database(empty_url) as database:
        await upgrade_platform(database)
        for tenancy in (BARE, HOME, NONE):
            await adopt_tenancy(database, tenancy)
            assert await stored_tenancy(database) == tenancy

        await Accounts(database).change("ada", {"suspended": True})
        for tenancy in (NONE, HOME, HOME):
            await adopt_tenancy(database, tenancy)
            assert await stored_tenancy(database) == tenancy
        for stored, wanted, words in REFUSED:
            await store_tenancy(database, stored)
            with pytest.raises(SetupError, match=f"{words}.*sureloop accept-tenants"):
                await adopt_tenancy(database, wanted)
            assert await stored_tenancy(database) == stored
