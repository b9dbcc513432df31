"""Servers that take only TLS, and two sites: one on those servers, and one on a data folder."""

import os
import secrets
import sys
from unittest import mock

import pytest

from sureloop.testing import ScriptedModel
from tests.conftest import running
from tests.harness.client import Chat
from tests.harness.sites import PROJECT, Dev, Service
from tests.harness.waiting import until
from tests.system.operations import acls
from tests.system.operations.certificates import Authority
from tests.system.operations.secured_servers import SecuredKafka, SecuredMinio, SecuredPostgres, SecuredRedis
from tests.system.operations.support import PASSWORDS, TEAM_PROJECT, as_env, cli, login


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    """A developer's `.env`, and their collector, stay out of it."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        for name in [name for name in os.environ if name.startswith("OTEL_")]:
            del os.environ[name]
        yield


@pytest.fixture(scope="package")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="package")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("strange"))


@pytest.fixture(scope="package")
def tls(authority):
    return authority.issue("server")


@pytest.fixture(scope="package")
def broker(tls):
    for kafka in running(SecuredKafka(tls, PASSWORDS)):
        acls.apply(kafka, [*acls.documented("The platform's ACLs"), *acls.documented("A tool team's ACLs")])
        yield kafka


@pytest.fixture(scope="package")
def tls_postgres(tls):
    yield from running(SecuredPostgres(tls))


@pytest.fixture(scope="package")
def tls_redis(tls):
    yield from running(SecuredRedis(tls))


@pytest.fixture(scope="package")
def bucket(tls):
    for minio in running(SecuredMinio(tls)):
        yield {"s3_url": minio.url, "s3_access_key": minio.access_key, "s3_secret_key": minio.secret_key}


@pytest.fixture(scope="package")
def new_database(tls_postgres, authority):
    verified = f"?sslmode=verify-full&sslrootcert={authority.file}"
    return lambda: tls_postgres.create_database(f"test_{secrets.token_hex(6)}") + verified


@pytest.fixture(scope="package")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture
def model(scripted):
    yield scripted
    scripted.reset()


@pytest.fixture(scope="package")
def secured(broker, authority, new_database, tls_redis, bucket, scripted, tmp_path_factory):
    """The platform with its documented ACLs, and `shop` on a runner of its own with a tool team's."""
    folder = tmp_path_factory.mktemp("secured")
    env = scripted.env | as_env(
        **login(broker, authority, "sureloop"),
        **bucket,
        kafka_partitions=2,
        kafka_replication=1,
        database_url=new_database(),
        tools_database_url=new_database(),
        redis_url=tls_redis.url,
        service_secret=secrets.token_hex(32),
    )
    team = as_env(
        **login(broker, authority, "shop-team"), kafka_partitions=1, tools_database_url=new_database()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        migrated = cli("migrate", "--dir", PROJECT, env=env)
    assert migrated.exit_code == 0, migrated.output
    site = Dev(folder, env, [PROJECT, TEAM_PROJECT])
    sdk = [sys.executable, "-m", "sureloop.tools"]
    site.shop = Service("shop", ["shop_tools:shop"], team | {"PYTHONPATH": str(TEAM_PROJECT)}, folder, sdk)
    site.services = [*site.services, site.shop]
    with site:
        until(lambda: "shop" in Chat(site, "support").request("GET", "/v1/tools").text)
        yield site


@pytest.fixture(scope="package")
def laptop(scripted, tmp_path_factory):
    env = scripted.env | {"SURELOOP_LEASE_SECONDS": "2"}
    with Dev(tmp_path_factory.mktemp("laptop"), env, [PROJECT]) as site:
        site.data = ["--data", site.folder / ".sureloop"]
        yield site
