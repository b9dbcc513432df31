"""Recording in the audit what administrators and operators do."""

import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from sqlalchemy import insert, update

from sureloop.database.engine import Database
from sureloop.protocol.text import clean_json, dump_json
from sureloop.protocol.values import RESERVED
from sureloop.runtime import clock
from sureloop.runtime.errors import Outage
from sureloop_platform.db.tables import audit
from sureloop_platform.users.ids import tenant_of


@asynccontextmanager
async def recorded(
    database: Database,
    name: str,
    *,
    by: str,
    about: str | None = None,
    arguments: Mapping[str, Any] | None = None,
) -> AsyncIterator[None]:
    """Around a command, such as `users.change`. The row comes first, so nothing is done unrecorded.

    `by` and `about` are user ids, and the row is in the tenant of `by`. Erasure does not look inside
    `arguments`, so they must not name or quote a user.
    """
    row = {
        "id": f"command_{uuid.uuid4().hex}",
        "tenant": tenant_of(by),
        "at": clock.now(),
        "user_id": by,
        "about": about,
        "tool": RESERVED + name,
        "arguments": dump_json(clean_json(dict(arguments or {}))),
        "outcome": "running",
    }
    async with database.write_promptly() as connection:
        await connection.execute(insert(audit).values(row))
    outcome = "failed"
    try:
        yield
        outcome = "ok"
    finally:
        # What was done stays done, so its caller must not hear that it failed.
        with suppress(Outage):
            async with database.write_promptly() as connection:
                await connection.execute(update(audit).filter_by(id=row["id"]).values(outcome=outcome))
