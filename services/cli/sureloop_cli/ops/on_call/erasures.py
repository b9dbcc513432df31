"""`sureloop erasures`."""

from sureloop.runtime.errors import SetupError
from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import print_json, print_table, say, visible
from sureloop_cli.ops.on_call.records import Records
from sureloop_platform.users.erasures import Erasures

_MOST = 1000


async def print_erasures(records: Records, *, as_json: bool) -> None:
    now = await records.now()
    rows = [
        {"seconds": round(now - it.since), "waiting_for": it.waits_for or "an agent loop", "user": it.user_id}
        for it in await Erasures(records.database).under_way(_MOST)
    ]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, ("seconds", "waiting_for", "user"))
    else:
        say("No user is being erased.")


async def retire(records: Records, toolset: str) -> None:
    erasures = Erasures(records.database)
    if toolset not in (known := await erasures.toolsets()):
        others = ", ".join(sorted(known)) or "none"
        raise SetupError(f"Erasures do not wait for {visible(toolset)}. They wait for: {others}.")
    async with audited(records, "erasures.retire", toolset=toolset):
        await erasures.retire([toolset])
    say(f"Erasures no longer wait for {toolset}, unless one of its runners is heard again. Drop its tables.")
