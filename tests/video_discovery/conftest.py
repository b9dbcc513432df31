import os

import pytest

from tests.harness.ports import unique
from tests.video_discovery.desk import Desk
from tests.video_discovery.stand_in import StandIn


@pytest.fixture(scope="package", autouse=True)
def no_developers_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("VIDEO_DISCOVERY_")]:
            patch.delenv(name)
        yield


@pytest.fixture(scope="package")
def stand_in():
    with StandIn() as stand_in:
        yield stand_in


@pytest.fixture
def tikhub(stand_in):
    stand_in.reset()
    return stand_in


@pytest.fixture(scope="package")
def sqlite_url(tmp_path_factory):
    """Shared between tests, each of which has a thread and so a run of its own."""
    return f"sqlite:///{tmp_path_factory.mktemp('videos')}/tools.db"


@pytest.fixture(scope="package")
def mysql_url(mysql):
    return mysql.create_database(f"videos_{unique()}")


@pytest.fixture
def url(request):
    return request.getfixturevalue(f"{getattr(request, 'param', 'sqlite')}_url")


@pytest.fixture
async def closed_desk(url, tikhub, monkeypatch):
    for name, value in tikhub.env.items():
        monkeypatch.setenv(name, value)
    async with Desk(url) as desk:
        yield desk


@pytest.fixture
async def desk(closed_desk):
    return await closed_desk.open()
