"""`sureloop accept-tenants`."""

from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import say
from sureloop_cli.ops.on_call.records import Records
from sureloop_platform.settings import Settings
from sureloop_platform.users.tenancy import Tenancy, store_tenancy, stored_tenancy


async def accept_tenants(records: Records, settings: Settings) -> None:
    stored, wanted = await stored_tenancy(records.database), Tenancy.of(settings)
    if stored != wanted:
        async with audited(records, "tenants.accept", before=stored._asdict(), after=wanted._asdict()):
            await store_tenancy(records.database, wanted)
    say(f"Before: {_described(stored)}. Now: {_described(wanted)}. No data was moved.")


def _described(tenancy: Tenancy) -> str:
    if not tenancy.claim:
        return "no tenants"
    return f"tenants by the claim {tenancy.claim}, and {tenancy.default_tenant or 'none'} as the default"
