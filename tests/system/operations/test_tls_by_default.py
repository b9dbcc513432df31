"""A server on another machine is verified, unless its settings say otherwise."""

import asyncio
import struct

import pytest

from sureloop.bus.kafka_security import Security
from sureloop.database.engine import Database, database_url
from sureloop.runtime.errors import Forbidden, SetupError, wait_out
from sureloop_platform.settings import Settings
from tests.system.operations.certificates import AS_IF_REMOTE
from tests.system.operations.support import as_env, ask, bus_with, cli, doctor, has


def remote(url):
    return url.replace("127.0.0.1", AS_IF_REMOTE)


async def start_on(url):
    database = Database(url)
    try:
        await wait_out(database.check)
    finally:
        await database.close()


@pytest.mark.parametrize(
    ("rest", "environment", "mode"),
    [
        ("db/name", {}, "verify-full"),
        ("10.0.0.5/name", {}, "verify-full"),
        ("localhost.example/name", {}, "verify-full"),
        ("db/name?ssl=true", {}, "verify-full"),
        ("localhost/name?host=db", {}, "verify-full"),
        ("/name?host=localhost:1&host=db:2", {}, "verify-full"),
        ("/name", {"PGHOST": "localhost,db"}, "verify-full"),
        ("/name?service=ours", {}, "verify-full"),
        ("db/name?sslmode=disable", {}, "disable"),
        ("db/name?sslmode=require", {}, "require"),
        ("db/name", {"PGSSLMODE": "disable"}, None),
        ("localhost/name", {"PGHOST": "db"}, None),
        ("127.0.0.2:5432/name", {}, None),
        ("[::1]:5432/name", {}, None),
        ("/name?host=/run/postgresql", {}, None),
        ("/name", {}, None),
    ],
)
def test_the_mode_that_a_postgresql_url_gets(rest, environment, mode, monkeypatch, authority):
    for name in ("PGHOST", "PGSSLMODE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in (environment | {"SSL_CERT_FILE": str(authority.file)}).items():
        monkeypatch.setenv(name, value)
    assert database_url(f"postgresql://sam@{rest}").query.get("ssl") == mode


async def test_a_remote_postgresql_must_prove_who_it_is(tls_postgres, authority, stranger, monkeypatch):
    url = remote(tls_postgres.url)
    monkeypatch.setenv("SSL_CERT_FILE", str(stranger.file))
    with pytest.raises(Forbidden, match=r"not trusted.*sslrootcert=FILE"):
        await start_on(url)
    assert await ask(f"{url}?sslrootcert={authority.file}") is True
    assert await ask(f"{url}?sslmode=require") is True
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
    assert await ask(url) is True


def test_a_remote_postgresql_without_tls_stops_start_up_until_the_url_allows_it(postgres_url):
    url = remote(postgres_url)
    refused = cli("migrate", env=as_env(database_url=url))
    [line] = refused.output.splitlines()
    assert (refused.exit_code, "sslmode=disable" in line, "SURELOOP_DATABASE_URL" in line) == (1, True, True)
    assert has(doctor(as_env(database_url=url))[1], "failed database", "sslmode=disable")
    assert cli("migrate", env=as_env(database_url=f"{url}?sslmode=disable")).exit_code == 0


async def test_a_remote_mysql_must_prove_who_it_is(mysql):
    url, authority = remote(mysql.url), mysql.directory / "data/ca.pem"
    # The certificate that MySQL makes for itself holds no host name.
    for unproven in (url, f"{url}?ssl-ca={authority}"):
        with pytest.raises(Forbidden, match=r"not trusted.*ssl-ca=FILE.*ssl-mode=VERIFY_CA"):
            await start_on(unproven)
    for query in (f"ssl-ca={authority}&ssl-mode=VERIFY_CA", "ssl-mode=REQUIRED", "ssl-mode=DISABLED"):
        assert await ask(f"{url}?{query}", "SELECT 1") == 1


async def test_a_mysql_without_tls_is_sent_no_login(mysql):
    heard = asyncio.get_running_loop().create_future()

    async def greet_without_tls(reader, writer):
        real, to_real = await asyncio.open_connection("127.0.0.1", mysql.port)
        greeting = bytearray(await real.read(4096))
        to_real.close()
        # Its capabilities follow the version, a thread id, eight bytes of salt and a filler.
        at = greeting.index(0, 5) + 14
        struct.pack_into("<H", greeting, at, struct.unpack_from("<H", greeting, at)[0] & ~(1 << 11))
        writer.write(greeting)
        heard.set_result(await reader.read(4096))
        writer.close()

    async with await asyncio.start_server(greet_without_tls, "127.0.0.1", 0) as server:
        with pytest.raises(Forbidden, match=r"offers no TLS.*ssl-mode=DISABLED"):
            await start_on(f"mysql://sam:hunter2@{AS_IF_REMOTE}:{server.sockets[0].getsockname()[1]}/name")
        assert await heard == b""


@pytest.mark.parametrize(
    ("servers", "protocol"),
    [("localhost:9092,127.0.0.1,[::1]:9092", "PLAINTEXT"), ("kafka:9092", "SSL"), ("localhost,b", "SSL")],
)
def test_the_protocol_that_kafka_gets(servers, protocol):
    assert Security.from_settings(Settings(kafka_servers=servers)).protocol == protocol


async def test_a_remote_kafka_without_tls_stops_start_up_until_a_setting_allows_it(kafka):
    with pytest.raises(SetupError, match="Set SURELOOP_KAFKA_SECURITY_PROTOCOL=PLAINTEXT"):
        async with bus_with(kafka_servers=remote(kafka.servers)):
            pass
    async with bus_with(kafka_servers=remote(kafka.servers), kafka_security_protocol="PLAINTEXT") as bus:
        await bus.check()
