"""CORS, keep-alives, OpenAPI, and errors that no route raises."""

import re

import jsonschema_rs
import pytest
from fastapi.openapi.models import OpenAPI

from sureloop.testing import Hold, Reply
from tests.gateway.support import PAGE, problem, run_input
from tests.harness import ROOT
from tests.harness.sites import HTTP
from tests.harness.waiting import until

MANUAL = ROOT / "docs/reference/http.md"


@pytest.fixture
def url(site):
    return site.gateways[0].url


@pytest.fixture
def described(url):
    return HTTP.get(f"{url}/openapi.json").json()


def operations(described):
    return {
        (method.upper(), path): operation
        for path, methods in described["paths"].items()
        for method, operation in methods.items()
    }


def test_a_preflight_needs_no_token_and_only_named_origins_pass(url):
    wanted = "authorization, content-type, last-event-id, prefer"
    asks = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": wanted}
    allowed = HTTP.options(f"{url}/v1/me", headers=asks | {"Origin": PAGE}).raise_for_status().headers
    assert (allowed["Access-Control-Allow-Origin"], allowed["Access-Control-Allow-Headers"]) == (PAGE, wanted)
    refused = HTTP.options(f"{url}/v1/me", headers=asks | {"Origin": "https://other.example"})
    assert "Access-Control-Allow-Origin" not in refused.headers


def test_a_page_can_read_streams_and_errors(url, chat):
    origin = {"Origin": PAGE}
    responses = {
        200: chat.request("POST", "/runs/t/run", json=run_input(), headers=origin),
        400: chat.request("POST", "/runs/t/run", content="{", headers=origin),
        401: HTTP.get(f"{url}/v1/me", headers=origin),
        404: HTTP.get(f"{url}/nowhere", headers=origin),
    }
    for status, response in responses.items():
        assert (response.status_code, response.headers["Access-Control-Allow-Origin"]) == (status, PAGE)
        assert response.headers["Access-Control-Expose-Headers"] == "Location, Retry-After"


def test_a_silent_run_sends_keep_alives(chat, model):
    hold = Hold()
    model.add(Reply(hold, "At last."))
    run = chat.start("think hard")
    until(lambda: len(run.comments) >= 2)
    hold.release()
    assert run.finish().text == "At last."
    assert run.response.headers["X-Accel-Buffering"] == "no"


def test_frames_are_an_id_and_one_line_of_data(chat, model):
    model.add("a\r\nb\u2028c\x85d")
    text = chat.request("POST", "/runs/t/run", json=run_input()).text
    assert re.fullmatch(r"((id: \S+\ndata: \{[^\r\n\u2028\x85]+\}|: keep-alive)\n\n)+", text)


@pytest.mark.parametrize(
    "path", ["/assets/nothing.js", "/v1/nothing", "/v1/threads/", "/v1/threads/a%2Fb/history"]
)
def test_an_unknown_path_is_a_problem(chat, path):
    assert problem(chat.request("GET", path)) == (404, "not_found", None)


@pytest.mark.parametrize(
    ("path", "allowed"), [("/v1/agents/probe/run", "POST"), ("/v1/me", "GET, PUT, DELETE")]
)
def test_a_wrong_method_is_a_problem_that_lists_the_right_ones(chat, path, allowed):
    response = chat.request("PATCH", path)
    assert (problem(response), response.headers["Allow"]) == ((405, "method_not_allowed", None), allowed)


def test_openapi_is_valid(described):
    OpenAPI.model_validate(described)

    def visit(node):
        if isinstance(node, dict):
            if "$ref" in node:
                assert (
                    node["$ref"].removeprefix("#/components/schemas/") in described["components"]["schemas"]
                )
            if "schema" in node:
                jsonschema_rs.meta.validate(node["schema"])
        for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
            visit(child)

    visit(described)
    found = operations(described)
    assert len({operation["operationId"] for operation in found.values()}) == len(found)
    for (_, path), operation in found.items():
        in_path = {item["name"] for item in operation.get("parameters", ()) if item["in"] == "path"}
        assert in_path == set(re.findall(r"\{(\w+)\}", path))
        assert "application/problem+json" in operation["responses"]["default"]["content"]


def test_openapi_and_the_manual_list_the_same_routes(described):
    def shapes(routes):
        return {(method, re.sub(r"\{\w+\}", "{}", path)) for method, path in routes}

    pages = "\n".join(page.read_text("utf-8") for page in MANUAL.parent.glob("*.md"))
    in_manual = re.findall(r"^\| `(GET|PUT|PATCH|POST|DELETE) (/[^`?]*)", pages, re.MULTILINE)
    assert shapes(in_manual) == shapes(
        [*operations(described), ("GET", "/openapi.json"), ("GET", "/metrics")]
    )


def test_every_route_but_health_needs_a_token(url, described):
    for (method, path), operation in operations(described).items():
        is_open = path in ("/healthz", "/readyz", "/.well-known/jwks.json")
        has_own_credential = path.startswith(("/v1/callbacks/", "/v1/triggers/"))
        expected = 200 if is_open else 404 if has_own_credential else 401
        assert HTTP.request(method, url + path).status_code == expected
        assert ("security" in operation) == (expected == 401)
