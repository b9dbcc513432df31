"""A module's tests share one running service, which is emptied for each, and so they share its loop."""

import uuid

import pytest
import pytest_asyncio

from sureloop.database.engine import Database
from sureloop_platform.db import tables
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.settings import Settings
from sureloop_storage import service
from tests.storage.support import SECRET, Site, s3_settings


@pytest.fixture(scope="module", params=["folder-sqlite", "minio-postgres"])
def settings(request, tmp_path_factory):
    """Not async, since it may have to start the servers."""
    if request.param == "folder-sqlite":
        yield Settings(
            service_secret=SECRET, database_url=f"sqlite:///{tmp_path_factory.mktemp('db')}/test.db"
        )
        return
    postgres, minio = request.getfixturevalue("postgres"), request.getfixturevalue("minio")
    name = f"test_{uuid.uuid4().hex}"
    yield Settings(service_secret=SECRET, database_url=postgres.create_database(name), **s3_settings(minio))
    postgres.drop_database(name)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(settings, tmp_path_factory):
    database = Database(settings.database_url)
    await upgrade_platform(database)
    site = Site(database, settings, tmp_path_factory.mktemp("files"))
    await site.objects.prepare()
    with pytest.MonkeyPatch.context() as patch:
        # The tests say when a sweep runs.
        patch.setattr(service, "_SWEEP_SECONDS", 86_400)
        async with site.replica() as storage:
            yield site, storage
    await database.close()


@pytest_asyncio.fixture(loop_scope="module")
async def site(running):
    site, _ = running
    site.objects.before.clear()
    site.objects.after.clear()
    for path in site.stored():
        await site.objects.delete(path)
    async with site.database.transaction() as connection:
        for table in tables.files, tables.objects, tables.folders, tables.entries:
            await connection.execute(table.delete())
    return site


@pytest.fixture
def storage(running, site):
    return running[1]
