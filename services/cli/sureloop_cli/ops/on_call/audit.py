"""Recording an operator's commands, and `sureloop audit`, which lists them."""

import getpass
import json
import os
from contextlib import AbstractAsyncContextManager
from typing import Any
from urllib.parse import quote

from sqlalchemy import select

from sureloop.protocol.values import RESERVED, Thread
from sureloop_cli.ops.on_call.output import print_json, print_table, say
from sureloop_cli.ops.on_call.records import Records
from sureloop_platform.db.tables import audit
from sureloop_platform.locales import iso_time
from sureloop_platform.users.commands import recorded
from sureloop_platform.users.ids import subject_of, tenant_of, user_id_of

# No token can name a tenant or a user that begins so.
_NO_TENANT = f"{RESERVED}operators"
_OPERATOR = f"{RESERVED}operator/"


def audited(
    records: Records, name: str, thread: Thread | None = None, /, **arguments: Any
) -> AbstractAsyncContextManager[None]:
    """One about a thread is in its user's tenant. Any other is in none, so no administrator sees it."""
    tenant = tenant_of(thread.user_id) if thread else _NO_TENANT
    return recorded(
        records.database,
        name,
        by=user_id_of(tenant, _OPERATOR + quote(_login(), safe="@", errors="surrogateescape")),
        about=thread.user_id if thread else None,
        # Its key, since a client may have put words in its id.
        arguments={"thread": thread.key, **arguments} if thread else arguments,
    )


async def print_commands(records: Records, *, last: int, as_json: bool) -> None:
    query = select(audit).filter_by(tenant=_NO_TENANT).order_by(audit.c.at.desc(), audit.c.id.desc())
    async with records.database.connect() as connection:
        found = (await connection.execute(query.limit(last))).all()
    rows = [
        {
            "at": iso_time(row.at),
            "operator": subject_of(row.user_id).removeprefix(_OPERATOR),
            "command": row.tool.removeprefix(RESERVED),
            "outcome": row.outcome,
            "arguments": json.loads(row.arguments) if as_json else row.arguments,
        }
        for row in found
    ]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, ("at", "operator", "command", "outcome", "arguments"))
    else:
        say("No such command has been run.")


def _login() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):
        # A container's user may have no name.
        return f"uid-{os.getuid()}"
