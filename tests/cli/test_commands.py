import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import jwt
import pytest

from sureloop_gateway.auth import Authenticator
from sureloop_platform.settings import Settings
from tests.cli.support import write
from tests.harness.sites import SECRET


def test_help_imports_no_service_and_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "sureloop_cli", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"sureloop_gateway", "sureloop_agent_loop", "sureloop_tool_runner"}
    assert not imported & {"litellm", "sqlalchemy", "fastapi", "aiohttp"}
    assert all(name in result.stdout for name in ("dev", "chat", "serve", "migrate", "token"))


def test_a_token_holds_what_the_gateway_is_set_to_check(cli):
    settings = {"jwt_audience": "app", "jwt_issuer": "us", "jwt_scopes_claim": "realm.roles"}
    result = cli("token", "sam", "--scope", "a", "--scope", "b", "--hours", 2, jwt_secret=SECRET, **settings)
    claims = jwt.decode(result.stdout.strip(), SECRET, ["HS256"], audience="app", issuer="us")
    assert (claims["sub"], claims["realm"]) == ("sam", {"roles": "a b"})
    assert round((claims["exp"] - time.time()) / 3600) == 2


async def test_a_token_holds_a_tenant_and_claims_where_the_gateway_reads_them(cli):
    given = {
        "jwt_secret": SECRET,
        "jwt_tenant_claim": "o.id",
        "jwt_scopes_claim": "o.rol",
        "jwt_claims": "o.name,seats",
    }
    claims = ("--claim", "o.name=A=1", "--claim", "seats=[5]", "--claim", "sub=eve")
    token = cli("token", "sam", "--tenant", "acme", "--scope", "a", *claims, **given).stdout.strip()
    user = await Authenticator(Settings(**given)).user(token)
    assert (user.id, user.scopes, user.claims) == (
        "sureloop:acme:sam",
        ("a",),
        {"o.name": "A=1", "seats": [5]},
    )
    assert "--tenant" in cli("token", "sam", **given).output
    assert "NAME=VALUE" in cli("token", "sam", "--claim", "tier", jwt_secret=SECRET).output
    assert "SURELOOP_JWT_TENANT_CLAIM" in cli("token", "sam", "--tenant", "acme", jwt_secret=SECRET).output


def test_a_token_needs_a_secret_and_a_user(cli):
    assert "Set SURELOOP_JWT_SECRET" in cli("token", "sam").output
    assert "1 to 255" in cli("token", "", jwt_secret=SECRET).output


def test_migrating_twice_changes_nothing(cli, tmp_path):
    def migrated():
        assert cli("migrate").exit_code == 0
        with closing(sqlite3.connect(tmp_path / ".sureloop/sureloop.db")) as database:
            return list(database.iterdump())

    first = migrated()
    assert any("CREATE TABLE" in line for line in first)
    assert migrated() == first


def test_a_data_folder_that_cannot_be_made_is_named(cli, tmp_path):
    result = cli("migrate", "--data", write(tmp_path / "file", "") / "data")
    assert "Choose a folder with --data" in result.output


def test_a_database_that_cannot_be_opened_is_named_without_its_password(cli, postgres):
    missing = f"postgresql://postgres:hunter2@127.0.0.1:{postgres.port}/missing"
    result = cli("migrate", database_url=missing)
    assert result.output.startswith('Cannot open the database: database "missing" does not exist')
    assert "hunter2" not in result.output


@pytest.fixture
def serve(cli, monkeypatch):
    """In this process, whose signals and logging must stay pytest's."""
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("logging.basicConfig", lambda **_: None)
    monkeypatch.setattr("logging.Logger.setLevel", lambda *_: None)

    def refusal(*arguments, **settings):
        result = cli(*arguments, **settings)
        assert result.exit_code == 1
        return result.output

    return refusal


@pytest.mark.parametrize(
    ("service", "settings", "advice"),
    [
        ("gateway", {}, "Set SURELOOP_JWT_SECRET or SURELOOP_JWKS_URL"),
        ("gateway", {"jwt_secret": SECRET}, "SURELOOP_KAFKA_SERVERS"),
        ("agent-loop", {}, "Set SURELOOP_MODEL"),
        ("agent-loop", {"model": "openai/scripted"}, "SURELOOP_KAFKA_SERVERS"),
        ("tool-runner", {}, "SURELOOP_KAFKA_SERVERS"),
    ],
)
def test_a_service_refuses_to_start_without_what_it_needs(serve, service, settings, advice):
    assert advice in serve("serve", service, "--port", 0, **settings)


@pytest.mark.parametrize("ledger", [None, "sqlite:///own.db"])
def test_a_runner_with_effects_needs_a_shared_ledger(serve, closed_port, ledger):
    settings = {"kafka_servers": f"127.0.0.1:{closed_port}", "tools_database_url": ledger}
    assert "Set SURELOOP_TOOLS_DATABASE_URL" in serve("serve", "tool-runner", "--port", 0, **settings)


@pytest.mark.parametrize("service", ["gateway", "agent-loop"])
def test_an_unmigrated_database_is_refused_without_waiting_for_kafka(serve, closed_port, service):
    settings = {"kafka_servers": f"127.0.0.1:{closed_port}", "database_url": "sqlite:///empty.db"}
    refusal = serve("serve", service, "--port", 0, jwt_secret=SECRET, model="openai/scripted", **settings)
    assert "Run: sureloop migrate" in refusal


@pytest.mark.parametrize("command", ["dev", "serve gateway", "serve agent-loop", "serve tool-runner"])
def test_a_port_in_use_is_named(serve, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refusal = serve(*command.split(), "--port", port, jwt_secret=SECRET)
    assert f"127.0.0.1:{port} (Address already in use). Choose another with --port." in refusal


def test_a_bad_agent_file_stops_start_up_with_one_line(serve, tmp_path):
    path = write(tmp_path / "agents/helper.yaml", "instructions: Help.\ntols: [calendar.*]\n")
    assert serve("dev", "--port", 0) == f"{path}: `tols` is not a key. Did you mean `tools`?\n"
