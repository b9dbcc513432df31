"""`dev` with no way to verify tokens serves the developer, and not the pages that they visit."""

import socket
from urllib.parse import urlsplit

import pytest

from sureloop.testing import Call
from tests.gateway.support import PAGE, problem, run_input
from tests.harness.sites import HTTP, Dev, token


@pytest.fixture(scope="module")
def url(scripted, tmp_path_factory):
    env = {
        "SURELOOP_JWT_SECRET": "",
        "SURELOOP_CORS_ORIGINS": PAGE,
        "SURELOOP_DEFAULT_TIMEZONE": "Asia/Shanghai",
        "SURELOOP_DEFAULT_LOCALE": "zh-CN",
    }
    with Dev(tmp_path_factory.mktemp("without-tokens"), scripted.env | env) as site:
        yield site.gateways[0].url


def test_the_caller_is_dev_with_every_scope_and_the_sites_defaults(url, model):
    model.add(Call("whoami"))
    HTTP.post(f"{url}/v1/agents/probe/run", json=run_input()).raise_for_status()
    told = '{"user":"dev","thread":"t","timezone":"Asia/Shanghai","locale":"zh-CN"}'
    assert model.requests[-1].last["content"] == told
    assert "members" in [agent["name"] for agent in HTTP.get(f"{url}/v1/agents").json()["agents"]]


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "other.example"),
        ("Host", "localhost.other.example:8000"),
        ("Origin", "https://other.example"),
        ("Origin", "http://localhost:1"),
        ("Origin", "null"),
    ],
)
def test_a_foreign_host_or_origin_is_refused(url, model, header, value):
    response = HTTP.post(f"{url}/runs/foreign/run", json=run_input(), headers={header: value})
    assert problem(response) == (403, f"foreign_{header.lower()}", header)
    assert HTTP.post(f"{url}/v1/agents/probe/mcp", json={}, headers={header: value}).json() == response.json()
    assert HTTP.get(f"{url}/runs/foreign/history").status_code == 404


@pytest.mark.parametrize(
    "header", ["X-Forwarded-For", "X-Forwarded-Host", "Forwarded", "X-Real-IP", "CF-Connecting-IP", "Via"]
)
def test_a_tunnel_that_rewrites_the_host_is_refused(url, model, header):
    response = HTTP.post(f"{url}/runs/tunnel/run", json=run_input(), headers={header: "192.0.2.7"})
    assert problem(response) == (403, "proxied", header.lower())
    assert "Set SURELOOP_JWT_SECRET" in response.json()["detail"]
    assert HTTP.get(f"{url}/runs/tunnel/history").status_code == 404


def test_a_proxy_that_adds_no_header_is_known_by_its_old_http(url):
    with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as proxy:
        proxy.sendall(b"GET /v1/me HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n")
        assert proxy.recv(12) == b"HTTP/1.1 403"


def test_with_tokens_a_proxy_is_served(chat):
    headers = {"X-Forwarded-For": "192.0.2.7", "Authorization": f"Bearer {token('ann')}"}
    assert HTTP.get(f"{chat.site.gateways[0].url}/v1/me", headers=headers).status_code == 200


def test_its_own_and_named_origins_are_served(url):
    for headers in ({"Origin": url}, {"Origin": PAGE}, {"Host": "localhost:8000"}, {"Host": "[::1]"}):
        assert HTTP.get(f"{url}/v1/me", headers=headers).status_code == 200
