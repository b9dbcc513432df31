import pytest

from tests.harness.ports import unique
from tests.sdk.bench import Bench


@pytest.fixture(scope="session")
def team_postgres_url(postgres):
    """Shared between tests, which is safe because every call has an id of its own."""
    return postgres.create_database(f"team_{unique()}")


@pytest.fixture(scope="session")
def team_mysql_url(mysql):
    return mysql.create_database(f"team_{unique()}")


@pytest.fixture(params=["sqlite", "postgres", "mysql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/tools.db"
    return request.getfixturevalue(f"team_{request.param}_url")


@pytest.fixture
async def bench(url):
    async with Bench(url) as bench:
        yield bench


@pytest.fixture
async def lite(tmp_path):
    """A bench for what does not depend on the database."""
    async with Bench(f"sqlite:///{tmp_path}/tools.db") as bench:
        yield bench
