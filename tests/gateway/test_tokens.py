"""Tokens signed with the shared secret, and the scopes that they give."""

import asyncio
import time

import jwt
import pytest

from sureloop_gateway.auth import Authenticator
from sureloop_platform.http.problems import Problem
from sureloop_platform.settings import Settings
from tests.gateway.support import problem, run_input
from tests.harness.sites import HTTP, SECRET, token

FAR_OFF = 2**32


@pytest.mark.parametrize(
    ("header", "code"),
    [
        (None, "missing_token"),
        ("Basic YTpi", "missing_token"),
        ("Bearer nonsense", "invalid_token"),
        ("Bearer " + jwt.encode({"sub": "ann", "exp": FAR_OFF}, SECRET[::-1]), "invalid_token"),
        ("Bearer " + jwt.encode({"sub": "ann", "exp": FAR_OFF}, None, "none"), "invalid_token"),
        ("Bearer " + jwt.encode({"sub": "ann"}, SECRET), "invalid_token"),
        ("Bearer " + jwt.encode({"exp": FAR_OFF}, SECRET), "invalid_token"),
        ("Bearer " + token("ann", exp=1), "expired_token"),
        ("Bearer " + token("ann", exp="soon"), "invalid_token"),
        ("Bearer " + token("ann", exp=float("inf")), "invalid_token"),
        ("Bearer " + token("ann", nbf=FAR_OFF), "invalid_token"),
        *(("Bearer " + token(sub), "invalid_token") for sub in ("", 7, "a" * 256, "an\x00n", "\ud800")),
    ],
    ids=lambda value: str(value)[:13],
)
def test_a_bad_token_starts_nothing(site, model, chat, header, code):
    headers = {"Authorization": header} if header else {}
    response = HTTP.post(f"{site.gateways[0].url}/v1/agents/probe/run", json=run_input(), headers=headers)
    assert problem(response) == (401, code, "Authorization")
    assert response.headers["WWW-Authenticate"] == "Bearer"
    assert chat.other_device(user="ann").request("GET", "/v1/threads").json()["threads"] == []


async def test_a_token_that_was_accepted_is_refused_once_it_expires():
    authenticator, until = Authenticator(Settings(jwt_secret=SECRET)), int(time.time()) + 3
    signed = token("ann", exp=until)
    assert [(await authenticator.user(signed)).id for _ in range(2)] == ["ann", "ann"]
    await asyncio.sleep(until + 0.01 - time.time())
    with pytest.raises(Problem, match="expired"):
        await authenticator.user(signed)


async def test_an_issuer_whose_clock_is_ahead_is_believed():
    user = await Authenticator(Settings(jwt_secret=SECRET)).user(token("ann", iat=time.time() + 30))
    assert user.id == "ann"


@pytest.mark.parametrize(
    ("path", "claims", "scopes"),
    [
        ("scope", {"scope": "a  b"}, ("a", "b")),
        ("scope", {"scope": ["a", 7, None, "b"]}, ("a", "b")),
        ("roles", {"roles": {"a": True, "b": False, "c": "false", "d": {}, "e": None}}, ("a",)),
        ("scope", {"scope": "[a"}, ("[a",)),
        ("realm.roles", {"scope": "x", "realm": {"roles": ["a"]}}, ("a",)),
        ("realm.roles", {"realm": "a"}, ()),
        ("https://app.example/roles", {"https://app.example/roles": ["a"]}, ("a",)),
    ],
)
async def test_scopes_are_the_defaults_and_the_claim(path, claims, scopes):
    settings = Settings(jwt_secret=SECRET, jwt_scopes_claim=path, default_scopes="base, more")
    user = await Authenticator(settings).user(token("ann", **claims))
    assert user.scopes == ("base", "more", *scopes)
