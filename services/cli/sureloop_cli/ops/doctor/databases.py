"""The platform's database and a tool runner's."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlalchemy import select

from sureloop.database.engine import Database
from sureloop.database.postgres import READ_ONLY
from sureloop.database.statements import DatabaseClock
from sureloop.runtime.errors import Forbidden, SetupError
from sureloop.tools.runner.calls import needs_database
from sureloop.tools.runner.tables import toolset_is_behind
from sureloop.tools.toolset import Toolset
from sureloop_cli.ops.doctor.findings import Finding, Findings, failed, first_cause, ok, unreachable, warning
from sureloop_platform.db.migrate import require_platform
from sureloop_platform.settings import Settings
from sureloop_platform.users.tenancy import Tenancy, require_tenancy

# Leases keep to the database's clock, but tokens and signed requests to the bucket go by the host's.
_SKEW_WARNING_SECONDS = 0.5
_SKEW_FAILURE_SECONDS = 2
_BY_SQLSTATE = {
    "28P01": "Check the user and the password in {}. Percent-encode any @, : or / in them.",
    "28000": "Check the user and sslmode in {}, and the server's pg_hba.conf.",
    "3D000": "Create the database, or check its name in {}.",
    "42501": "Grant the user in {} its rights to the database and its tables.",
    "53300": "Raise the server's max_connections. docs/operations/deployment.md says how many are needed.",
}


async def platform_tables(settings: Settings, database: Database) -> Findings:
    try:
        await require_platform(database)
    except SetupError:
        # Only `dev` uses SQLite, and it migrates by itself.
        report = warning if database.is_sqlite else failed
        yield report("Its tables are missing or out of date.", "Run: sureloop migrate")
    else:
        yield ok("Its tables are up to date.")
        # Only the gateway's settings have these.
        if settings.jwt_secret or settings.jwks_url:
            try:
                await require_tenancy(database, Tenancy.of(settings))
            except SetupError as mistake:
                yield Finding("failed", f"A gateway would not start. {mistake}")


async def toolset_tables(toolsets: Sequence[Toolset], database: Database) -> Findings:
    for toolset in filter(needs_database, toolsets):
        if await toolset_is_behind(database, toolset):
            yield warning(
                f"The tables of toolset {toolset.name} are missing or out of date.",
                "Its runner upgrades them when it starts. To do it now, run: sureloop migrate",
            )
        else:
            yield ok(f"The tables of toolset {toolset.name} are up to date.")


async def check_database(url: str, setting: str, tables: Callable[[Database], Findings]) -> Findings:
    database = Database(url, connections=1)
    try:
        # Connecting would create it.
        if database.is_sqlite and not Path(database.url.database or "").is_file():  # noqa: ASYNC240
            yield warning("Its file does not exist yet.", f"Start `sureloop dev`, or check {setting}.")
            return
        await database.check()
        yield await _connection(database, setting)
        async for finding in tables(database):
            yield finding
        if not database.is_sqlite:
            yield await _clock(database)
    except Forbidden as refusal:
        # Its message ends with the remedy.
        yield Finding("failed", str(refusal))
    except Exception as error:
        cause = first_cause(error)
        if READ_ONLY in str(error):
            yield failed("It is read-only.", f"Name the primary in {setting}, and not a replica.")
        elif remedy := _BY_SQLSTATE.get(getattr(cause, "sqlstate", "")):
            yield failed(f"It said: {cause}.", remedy.format(setting))
        elif database.is_sqlite:
            yield failed(
                f"SQLite said: {cause}.", f"Check {setting} and the file's permissions, or restore it."
            )
        else:
            yield unreachable(error, setting)
    finally:
        await database.close()


async def _connection(database: Database, setting: str) -> Finding:
    if database.url.get_backend_name() != "postgresql":
        return ok("Connected.")
    async with database.connect() as connection:
        facts = await connection.exec_driver_sql(
            "SELECT current_setting('synchronous_commit') = 'off' OR current_setting('fsync') = 'off', "
            "(SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid())"
        )
        forgetful, tls = list(facts.one())
    if forgetful:
        return warning(
            "A crash may lose its last commits, and a write could then happen twice.",
            "Turn fsync and synchronous_commit on.",
        )
    return ok("Connected, with TLS." if tls else "Connected, without TLS.")


async def _clock(database: Database) -> Finding:
    skews = []
    async with database.connect() as connection:
        for _ in range(3):
            before = time.time()
            theirs = (await connection.execute(select(DatabaseClock()))).scalar_one()
            # A slow answer is no skew: their time need only lie between ours.
            skews.append(max(before - theirs, theirs - time.time(), 0))
    if (skew := max(skews)) <= _SKEW_WARNING_SECONDS:
        return ok("Its clock agrees with this host's.")
    report = failed if skew > _SKEW_FAILURE_SECONDS else warning
    return report(f"Its clock and this host's differ by {skew:.1f} s.", "Keep both in time with NTP.")
