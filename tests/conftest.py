"""Real servers for any test that asks, and an environment from which no test can reach a live model."""

import os
import signal
import uuid

import pytest

from sureloop_cli.servers import Kafka, Minio, Postgres, Redis, RedisCluster, ServerUnavailable
from tests.harness.mysql import MySQL
from tests.harness.needs import print_banner, unobtainable

OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_MODE": "PRODUCTION",  # otherwise it loads .env, keys included
    "MAX_IMAGE_URL_DOWNLOAD_SIZE_MB": "0",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
SLOWEST = (
    "cluster",
    "test_chaos",
    "outages",
    "networks",
    "console",
    "operations",
    "dev",
    "cli",
    "deploy",
    "test_simulation",
    "packaging",
)
PROVIDER_SUFFIXES = ("_API_KEY", "_API_TOKEN", "_API_BASE", "_BASE_URL")
PROVIDER_NAMES = {
    "ANTHROPIC_AUTH_TOKEN",
    "AWS_ACCESS_KEY_ID",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AZURE_AD_TOKEN",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "HF_TOKEN",
    "VERTEXAI_CREDENTIALS",
}


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="also run the tests marked `thorough`")
    parser.addoption("--live", action="store_true", help="run only the tests that call paid services")


def pytest_configure():
    # Not a fixture: libraries read these on import, while tests are still being collected.
    for name in list(os.environ):
        setting = name.upper().startswith("SURELOOP_") and name != "SURELOOP_SERVERS_CACHE"
        if setting or name.endswith(PROVIDER_SUFFIXES) or name in PROVIDER_NAMES:
            # For the live suites. In the environment, so that xdist's workers get it.
            os.environ[f"LIVE_{name}_ASIDE"] = os.environ.pop(name)
    os.environ.update(OFFLINE)
    # A shell's background job ignores Ctrl-C, and so would the programs that the tests start.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def group_of(item):
    site = getattr(item, "callspec", None) and item.callspec.params.get("site")
    folder = item.path.parent.name
    return site or (item.path.stem if folder in ("proof", "one_process") else folder)


def is_wanted(item, config):
    if bool(item.get_closest_marker("live")) != config.getoption("live"):
        return False
    # `thorough("cluster")` is about that site alone.
    mark = item.get_closest_marker("thorough")
    return config.getoption("thorough") or not mark or bool(mark.args and group_of(item) not in mark.args)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    """Tests that share a site stay on one worker, and the slowest groups go first."""
    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item, config)])
    items[:] = [item for item in items if is_wanted(item, config)]
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    yield
    items.sort(key=lambda item: (*SLOWEST, group_of(item)).index(group_of(item)))


def pytest_terminal_summary(terminalreporter):
    print_banner(terminalreporter)


def running(server):
    try:
        with server:
            yield server
    except ServerUnavailable as error:
        unobtainable(type(server).__name__, error)


@pytest.fixture(scope="session")
def kafka():
    yield from running(Kafka())


@pytest.fixture(scope="session")
def postgres():
    yield from running(Postgres())


@pytest.fixture(scope="session")
def mysql():
    yield from running(MySQL())


@pytest.fixture(scope="session")
def redis():
    yield from running(Redis())


@pytest.fixture(scope="session")
def redis_cluster():
    yield from running(RedisCluster())


@pytest.fixture(scope="session")
def minio():
    yield from running(Minio())


@pytest.fixture
def postgres_url(postgres):
    """The URL of an empty database of this test's own."""
    name = f"test_{uuid.uuid4().hex}"
    yield postgres.create_database(name)
    postgres.drop_database(name)


@pytest.fixture(params=["sqlite", "postgres"])
def empty_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/test.db"
    return request.getfixturevalue("postgres_url")
