import pytest

from sureloop.database import Database
from sureloop.migrate import upgrade_platform
from sureloop.settings import Settings
from tests.storage.support import SECRET, Site, s3_settings


@pytest.fixture(params=["folder-sqlite", "minio-postgres"])
def settings(request, tmp_path):
    """Not async, since it may have to start the servers."""
    if request.param == "folder-sqlite":
        return Settings(service_secret=SECRET, database_url=f"sqlite:///{tmp_path}/test.db")
    database_url, minio = request.getfixturevalue("postgres_url"), request.getfixturevalue("minio")
    return Settings(service_secret=SECRET, database_url=database_url, **s3_settings(minio))


@pytest.fixture
async def site(settings, tmp_path):
    database = Database(settings.database_url)
    await upgrade_platform(database)
    site = Site(database, settings, tmp_path / "files")
    await site.objects.prepare()
    yield site
    await database.close()


@pytest.fixture
async def storage(site):
    async with site.replica() as storage:
        yield storage
