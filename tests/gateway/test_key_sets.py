"""A site behind an identity provider, with an audience, an issuer, default scopes and a rate limit."""

import json

import jwt
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from sureloop_gateway import auth
from sureloop_platform.http.problems import Problem
from sureloop_platform.settings import Settings
from tests.gateway.identity_provider import CLAIMS, Key, Provider
from tests.gateway.support import problem, run_input
from tests.harness.client import new_id
from tests.harness.sites import HTTP, SECRET, Dev

INVALID = (401, "invalid_token", "Authorization")


@pytest.fixture(scope="module")
def keys():
    return {algorithm: Key(algorithm) for algorithm in ("RS256", "ES256")}


@pytest.fixture(scope="module")
def call(keys, scripted, tmp_path_factory):
    with Provider(*keys.values()) as provider:
        env = {
            "SURELOOP_JWT_SECRET": "",
            "SURELOOP_JWKS_URL": provider.url,
            "SURELOOP_JWT_AUDIENCE": "sureloop",
            "SURELOOP_JWT_ISSUER": "provider",
            "SURELOOP_JWT_SCOPES_CLAIM": "realm.roles",
            "SURELOOP_DEFAULT_SCOPES": "member",
            "SURELOOP_RUNS_PER_MINUTE": "2",
            "no_proxy": "127.0.0.1",
        }
        with Dev(tmp_path_factory.mktemp("key-sets"), scripted.env | env) as site:

            def call(token, path="/v1/me", body=None):
                url, headers = site.gateways[0].url + path, {"Authorization": f"Bearer {token}"}
                return HTTP.request("POST" if body else "GET", url, headers=headers, json=body)

            yield call


@pytest.fixture
def provider(keys, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(auth, "_REFETCH_SECONDS", 0)
    with Provider(keys["ES256"]) as provider:
        yield provider


async def status_for(authenticator, token):
    try:
        await authenticator.user(token)
    except Problem as refusal:
        return refusal.document.status
    return 200


@pytest.mark.parametrize("algorithm", ["RS256", "ES256"])
def test_only_a_published_key_verifies(call, keys, algorithm):
    assert call(keys[algorithm].sign()).status_code == 200
    stranger = Key(algorithm)
    for kid in (None, *(key.id for key in keys.values())):
        assert problem(call(stranger.sign(kid))) == INVALID


@pytest.mark.parametrize(
    "changes", [{"aud": "other"}, {"aud": None}, {"iss": "other"}, {"iss": None}], ids=str
)
def test_the_audience_and_issuer_must_match(call, keys, changes):
    assert problem(call(keys["ES256"].sign(**changes))) == INVALID


@pytest.mark.parametrize("algorithm", ["HS256", "none", "EdDSA", "PS256", "ES512", 7])
def test_a_token_cannot_choose_how_a_public_key_is_used(call, keys, algorithm):
    for key in keys.values():
        pem = key.private.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        # By hand, since PyJWT will not sign with a public key as the secret.
        parts = [json.dumps(part).encode() for part in ({"alg": algorithm, "kid": key.id}, CLAIMS)]
        signed = b".".join(map(jwt.utils.base64url_encode, parts))
        signature = jwt.utils.base64url_encode(jwt.get_algorithm_by_name("HS256").sign(signed, pem))
        assert problem(call(f"{signed.decode()}.{signature.decode()}")) == INVALID


def test_default_scopes_and_the_claim_add_up(call, keys):
    def offered(**claims):
        token = keys["ES256"].sign(**claims)
        listed = call(token, "/v1/agents").json()["agents"] + call(token, "/v1/tools").json()["tools"]
        return {item["name"] for item in listed} & {"members", "refund"}

    assert offered() == offered(scope="orders:write") == {"members"}
    assert offered(realm={"roles": ["orders:write"]}) == {"members", "refund"}


def test_each_user_has_their_own_rate(call, keys, model):
    busy, other = (keys["ES256"].sign(sub=new_id()) for _ in range(2))
    responses = [call(busy, "/runs/t/run", run_input()) for _ in range(2)]
    assert [response.status_code for response in responses] == [200, 200]
    limited = call(busy, "/runs/third/run", run_input())
    assert problem(limited) == (429, "rate_limited", None)
    assert 1 <= int(limited.headers["Retry-After"]) <= 60
    params = {"name": "ask", "arguments": {"message": "Hi."}}
    asked = call(
        busy, "/v1/agents/probe/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )
    assert (asked.status_code, asked.json()["error"]["data"]["code"]) == (429, "rate_limited")
    assert "Retry-After" in asked.headers
    assert [thread["id"] for thread in call(busy, "/v1/threads").json()["threads"]] == ["t"]
    assert call(other, "/runs/t/run", run_input()).status_code == 200


async def test_a_new_key_is_fetched_and_a_withdrawn_one_forgotten(provider, keys):
    authenticator = auth.Authenticator(Settings(jwks_url=provider.url))
    assert await status_for(authenticator, old := keys["ES256"].sign()) == 200
    provider.publish(keys["RS256"])
    assert await status_for(authenticator, keys["RS256"].sign()) == 200
    assert await status_for(authenticator, old) == 401


@pytest.mark.parametrize(
    "answer",
    [(500, ""), (200, "<html>"), (200, "[]"), (200, '{"keys": []}'), (200, '{"keys": [7]}')],
    ids=str,
)
async def test_in_an_outage_known_keys_work_and_others_are_told_to_wait(provider, keys, answer):
    warm, cold = (auth.Authenticator(Settings(jwks_url=provider.url)) for _ in range(2))
    known, new = keys["ES256"].sign(), keys["RS256"].sign()
    assert await status_for(warm, known) == 200
    provider.answer = answer
    assert (await status_for(warm, new), await status_for(cold, known)) == (503, 503)
    assert await status_for(warm, known) == 200
    provider.publish(*keys.values())
    assert (await status_for(warm, new), await status_for(cold, known)) == (200, 200)


async def test_unknown_key_ids_do_not_flood_the_provider(provider, keys, monkeypatch):
    monkeypatch.setattr(auth, "_REFETCH_SECONDS", 3600)
    authenticator = auth.Authenticator(Settings(jwks_url=provider.url))
    for _ in range(10):
        assert await status_for(authenticator, keys["ES256"].sign(new_id())) == 401
    assert provider.fetches == 1


async def test_a_secret_and_a_key_set_work_side_by_side(provider, keys):
    authenticator = auth.Authenticator(Settings(jwks_url=provider.url, jwt_secret=SECRET))
    for token in (keys["ES256"].sign(), jwt.encode(CLAIMS, SECRET)):
        assert await status_for(authenticator, token) == 200
