import json
import os
from contextlib import asynccontextmanager
from pathlib import Path
from unittest import mock

from typer.testing import CliRunner

from sureloop.bus import create_bus
from sureloop.database.engine import Database
from sureloop_cli.main import app
from sureloop_platform.settings import Settings

TEAM_PROJECT = Path(__file__).parent / "project"
PASSWORDS = {"sureloop": "q7Vd2platformPw", "shop-team": "k3Zr9shopPw", "half-team": "m5Xw1halfPw"}


def cli(*arguments, env=None):
    """Runs a command in this process, which saves the seconds that a new one takes to start."""
    with mock.patch.dict(os.environ):  # A command loads `.env` into it.
        return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


def listing(*arguments, env=None):
    result = cli(*arguments, "--json", env=env)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def doctor(env, *arguments):
    """The exit code, and a line for each finding."""
    result = cli("doctor", "--timeout", 60, "--json", *arguments, env=env)
    lines = [
        f"{f['status']} {f['check']}: {f['detail']} {f['remedy'] or ''}" for f in json.loads(result.stdout)
    ]
    return result.exit_code, lines


def has(lines, start, *words):
    return any(line.startswith(start) and all(word in line for word in words) for line in lines)


def unavailable(chat):
    return {
        tool["name"] for tool in chat.request("GET", "/v1/tools").json()["tools"] if not tool["available"]
    }


def as_env(**settings):
    return {f"SURELOOP_{name.upper()}": str(value) for name, value in settings.items()}


def login(kafka, authority, user):
    return {
        "kafka_servers": kafka.sasl_servers,
        "kafka_username": user,
        "kafka_password": PASSWORDS[user],
        "ca_file": authority.file,
    }


@asynccontextmanager
async def bus_with(**settings):
    bus = create_bus(Settings(**settings))
    try:
        await bus.start()
        yield bus
    finally:
        await bus.close()


async def ask(url, query="SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"):
    database = Database(url)
    try:
        async with database.connect() as connection:
            return (await connection.exec_driver_sql(query)).scalar()
    finally:
        await database.close()
