"""`sureloop migrate`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import URL

from sureloop.database.engine import Database
from sureloop.protocol.topics import PLATFORM_TOPICS, RESULTS, calls_of, manifest_of
from sureloop.runtime.errors import SetupError
from sureloop.tools.runner.tables import upgrade_toolset
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.folders import bundled_toolsets, project_folders, project_toolsets
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.settings import Settings
from sureloop_storage.objects import create_objects


def data_folder(data: Path) -> Path:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SetupError(
            f"Cannot keep data in {data} ({error.strerror}). Choose a folder with --data."
        ) from None
    return data


def embedded_database(data: Path, name: str) -> str:
    return URL.create("sqlite", database=str(data_folder(data).resolve() / f"{name}.db")).render_as_string()


def run_migrate(settings: Settings, folders: Sequence[Path], data: Path) -> None:
    toolsets = project_toolsets(project_folders(folders)) or bundled_toolsets()
    asyncio.run(_migrate(settings, toolsets, data))


async def migrate_platform(url: str) -> None:
    async with Database(url) as database:
        await upgrade_platform(database)


async def migrate_toolset(url: str, toolset: Toolset) -> None:
    async with Database(url) as database:
        await upgrade_toolset(database, toolset)


async def _migrate(settings: Settings, toolsets: Sequence[Toolset], data: Path) -> None:
    # A tool team has a database of its own, and no access to the platform's.
    is_platform = bool(settings.database_url or not settings.tools_database_url)
    if is_platform:
        await migrate_platform(settings.database_url or embedded_database(data, "sureloop"))
        print("The platform's tables are up to date.")
    if settings.tools_database_url:
        for toolset in toolsets:
            await migrate_toolset(settings.tools_database_url, toolset)
            print(f"The tables of toolset {toolset.name} are up to date.")
    if settings.s3_url:
        await create_objects(settings, None).prepare()
        print("The bucket exists.")
    if settings.kafka_servers:
        # Imported here, so that `dev` does not pay for loading FastStream.
        from sureloop.bus.kafka import KafkaBus

        bus = KafkaBus.from_settings(settings)
        await bus.start()
        try:
            own = [
                topic for toolset in toolsets for topic in (calls_of(toolset.name), manifest_of(toolset.name))
            ]
            await bus.create([*(PLATFORM_TOPICS if is_platform else [RESULTS]), *own])
            for name in await bus.align_topics() if is_platform else ():
                print(f"The topic {name} now has the retention and in-sync minimum that are set.")
        finally:
            await bus.close()
        print("The topics exist.")
