"""Secrets are hidden, and nothing else is."""

import pytest

from sureloop import McpToolset
from sureloop.tools.mcp.server import Server
from tests.sdk.bench import gist, message
from tests.sdk.mcp.support import ODD_SERVER, error, listing, result, text


def command(*words):
    return {"command": ["server", *words]}


def env(**values):
    return {"command": ["server"], "env": values}


def headers(**values):
    return {"url": "https://mcp.test", "headers": values}


@pytest.mark.parametrize(
    ("given", "secret"),
    [
        (env(API_KEY="swordfish"), "swordfish"),
        (env(PGPASSWORD="correct horse battery"), "correct horse battery"),
        (env(AWS_SECRET_ACCESS_KEY="/wJalr/bPxRfi"), "/wJalr/bPxRfi"),
        (env(PRIVATE_KEY="-----BEGIN KEY-----\nMIIEvQIBADAN\n-----END KEY-----"), "MIIEvQIBADAN"),
        (env(DB="postgres://app:p%40ss@db/app"), "p@ss"),
        (env(DB="Server=db;Password=swordfish;"), "swordfish"),
        (env(ACME="9f8a7b6c5d4e3f2a"), "9f8a7b6c5d4e3f2a"),
        (env(ACME="sk-live-abcdefgh"), "sk-live-abcdefgh"),
        (env(HOOK="https://hooks.test/T0/x7Kq2Lm9Pz"), "x7Kq2Lm9Pz"),
        (env(EXTRA='{"Authorization": "Bearer swordfish"}'), "swordfish"),
        (headers(Authorization="Token swordfish"), "swordfish"),
        (headers(Cookie="a=1; sid=sword-fish-7"), "sword-fish-7"),
        (command("--token", "swordfish"), "swordfish"),
        (command("--password", "correct horse"), "correct horse"),
        (command("--api-key=swordfish"), "swordfish"),
        (command("-e", "GITHUB_PAT=swordfish"), "swordfish"),
        (command("-c", "server --token 'swordfish'"), "swordfish"),
        (command("--header", "Authorization: Bearer swordfish"), "swordfish"),
        (command("--header", "X-Api-Key:swordfish"), "swordfish"),
        (command("--config", '{"apiKey":"swordfish"}'), "swordfish"),
        (command("postgresql://app:swordfish@db/app"), "swordfish"),
        ({"url": "https://mcp.test/mcp?apiKey=swordfish"}, "swordfish"),
        (
            {"url": "https://mcp.test/1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed"},
            "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed",
        ),
    ],
)
def test_a_secret_is_hidden_everywhere(given, secret):
    assert Server(**given).masks.hide(f"Bearer {secret} is bad") in (
        "Bearer [secret] is bad",
        "[secret] is bad",
    )


@pytest.mark.parametrize(
    ("given", "value"),
    [
        (env(NODE_ENV="production"), "production"),
        (env(TZ="America/New_York"), "America/New_York"),
        (env(MODEL="claude-3-5-sonnet-20241022"), "claude-3-5-sonnet-20241022"),
        (env(GIT_AUTHOR_NAME="Ann Smith"), "Ann Smith"),
        (env(AUTH_MODE="oauth", AUTH_REQUIRED="true", MAX_TOKENS="4096"), "oauth true 4096"),
        (env(TOKEN_FILE="/run/a1b2c3d4e5/token"), "/run/a1b2c3d4e5/token"),
        (env(API_URL="https://api.example.com/v1"), "https://api.example.com/v1"),
        (env(TENANT_ID="1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed"), "1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed"),
        (env(BUILD="9f8a7b6c5d4e3f2a") | {"not_secret": ["BUILD"]}, "9f8a7b6c5d4e3f2a"),
        (headers(Team="acme-sales"), "acme-sales"),
        (command("--stage", "production", "/srv/a1b2c3d4e5"), "production /srv/a1b2c3d4e5"),
        (command("--no-auth", "/srv/files"), "/srv/files"),
        ({"url": "https://mcp.test/calendar/mcp"}, "calendar"),
    ],
)
def test_an_ordinary_value_is_shown_even_in_an_error(given, value):
    masks = Server(**given).masks
    assert masks.hide(value) == masks.hide_in_error(value) == value


def test_a_part_of_the_address_that_may_be_a_key_is_hidden_only_in_errors():
    masks = Server(url="https://mcp.test/acme-sales/mcp").masks
    assert (masks.hide("acme-sales"), masks.hide_in_error("/acme-sales/mcp")) == (
        "acme-sales",
        "/[secret]/mcp",
    )


async def test_a_key_in_the_command_is_hidden_in_errors_and_a_result_is_left_whole(lite, tmp_path):
    listing(tmp_path, "look")
    given = {"command": [*ODD_SERVER, "open-sesame", "--key", "abcd"], "env": {"NODE_ENV": "production"}}
    lite.toolset = McpToolset("odd", cwd=tmp_path, defaults={"effect": "read"}, **given)
    replica, words = await lite.start(), "open-sesame or abcd is bad in production"
    for failure in (result(text(words), isError=True), error(-32602, words), error(-32603, words)):
        assert (
            message(await replica.answer(lite.call("look", failure)))
            == "[secret] or [secret] is bad in production"
        )
    steel = "Steel production rose."
    assert gist(await replica.answer(lite.call("look", result(text(steel))))) == steel
