"""Whether a toolset's revisions form one line, and run."""

import asyncio
import tempfile
import warnings
from pathlib import Path

from sqlalchemy.exc import SQLAlchemyError

from sureloop.database.migrate import revisions_in
from sureloop.tools.sources import failing_line
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.check.findings import Findings
from sureloop_cli.serve.migrate import embedded_database, migrate_toolset


def check_migrations(toolset: Toolset, findings: Findings) -> None:
    if (folder := toolset.migrations) is None:
        return
    try:
        with warnings.catch_warnings():
            # Alembic only warns of a revision that is missing, or is there twice.
            warnings.filterwarnings("error", category=UserWarning, module="alembic")
            warnings.filterwarnings("error", message="Revision ")
            heads = revisions_in(folder).get_heads()
    except Exception as error:
        advice = "Each file needs its own `revision`, and a `down_revision` that names the one before."
        where, what = explain_migration(error, folder)
        findings.add("error", f"{where}: {what}. {advice}" if where == str(folder) else f"{where}: {what}")
        return
    if len(heads) > 1:
        findings.add(
            "error",
            f"{folder}: the migrations have several heads, {' and '.join(sorted(heads))}. "
            "Make one line of them: set the `down_revision` of one branch to the head of the other.",
        )
        return
    try:
        asyncio.run(_upgrade_empty_database(toolset))
    except (SQLAlchemyError, NotImplementedError) as error:
        where, what = explain_migration(error, folder)
        advice = "Unless it is meant for another database alone, mend it."
        findings.add("warning", f"{where}: this fails on SQLite, which `dev` uses ({what}). {advice}")
    except Exception as error:
        findings.add("error", ": ".join(explain_migration(error, folder)))


async def _upgrade_empty_database(toolset: Toolset) -> None:
    with tempfile.TemporaryDirectory() as folder:
        await migrate_toolset(embedded_database(Path(folder), "check"), toolset)


def explain_migration(error: Exception, folder: Path) -> tuple[str, str]:
    """Where it failed, and how."""
    message = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
    if isinstance(error, SyntaxError):
        message = error.msg
    what = message if isinstance(error, Warning) else f"{type(error).__name__}: {message}"
    return failing_line(error, folder) or str(folder), what
