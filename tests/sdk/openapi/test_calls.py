"""Calls through a real runner, to a server that keeps what it was sent."""

import asyncio
import json
import logging
from urllib.parse import unquote

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sureloop import OpenApiToolset, ToolError
from sureloop.protocol.values import Thread
from sureloop.tools.openapi.client import MAX_RESPONSE_BYTES
from sureloop_cli.servers import free_port
from tests.harness.ports import until
from tests.sdk.bench import gist, message
from tests.sdk.openapi.support import TEXT, body, operation, parameter, spec_of, toolset_of

KEY = "k3y-of-the-shop-team"
ANY = {"description": "Anything."}
ORDERS = {
    "/orders/{id}": {
        "parameters": [parameter("id", "path"), parameter("q", "query"), parameter("X-User", "header")],
        "get": operation("look"),
        "put": operation("change"),
    },
    "/orders/{id}/secrets": {"get": operation("secrets")},
    "/orders/export": {"get": operation("export")},
}


class Shop:
    def __init__(self, lite):
        self.lite, self.seen, self.answer = lite, [], lambda _: web.json_response({"total": 7})

    async def listen(self):
        server = await self.lite.enter_async_context(RawTestServer(self.handle))
        self.url = f"http://127.0.0.1:{server.port}"
        return self

    async def handle(self, request):
        self.seen.append(request)
        self.body = await request.text()
        answer = self.answer(request)
        return await answer if asyncio.iscoroutine(answer) else answer

    async def serve(self, paths=ORDERS, **options):
        self.lite.toolset = toolset_of(paths, **{"base_url": f"{self.url}/v1/"} | options)
        self.replica = await self.lite.start()

    async def call(self, tool, arguments=None, user="ann"):
        self.sent = self.lite.call(
            tool, {"id": "7"} if arguments is None else arguments, thread=Thread(user_id=user, id="t")
        )
        return await self.replica.answer(self.sent)


@pytest.fixture
async def shop(lite):
    return await Shop(lite).listen()


async def test_arguments_stay_text(shop):
    await shop.serve()
    for text, written in [
        ("a/b", "a%2Fb"),
        ("a?b#c", "a%3Fb%23c"),
        ("%2e%2e", "%252e%252e"),
        ("é {q}", "%C3%A9%20%7Bq%7D"),
    ]:
        await shop.call("look", {"id": text, "q": "a&b=c+\r\n", "X-User": "a: b"})
        assert shop.seen[-1].raw_path == f"/v1/orders/{written}?q=a%26b%3Dc%2B%0D%0A"
        assert shop.seen.pop().headers["X-User"] == "a: b"
    hostile = [
        {"id": it}
        for it in ("", ".", "..", "/", "../admin", "..\\admin", "7/secrets", "7//secrets/", "export")
    ]
    for arguments in [*hostile, {"id": "7", "X-User": "a\r\nHost: b"}]:
        assert gist(await shop.call("look", arguments)) == "invalid_arguments", arguments
    assert shop.seen == []


async def test_styles_are_written_as_openapi_says(shop):
    colours, rgb = ["blue", "a,b"], {"R": 1, "G": True}
    cases = [
        ("path", "simple", False, rgb, "/R,1,G,true"),
        ("path", "simple", True, rgb, "/R=1,G=true"),
        ("path", "label", True, colours, "/.blue.a%2Cb"),
        ("path", "matrix", False, colours, "/;c=blue,a%2Cb"),
        ("path", "matrix", True, colours, "/;c=blue;c=a%2Cb"),
        ("query", "form", True, colours, "?c=blue&c=a%2Cb"),
        ("query", "form", False, colours, "?c=blue,a%2Cb"),
        ("query", "form", True, rgb, "?R=1&G=true"),
        ("query", "form", True, 7.0, "?c=7"),
        ("query", "spaceDelimited", False, colours, "?c=blue%20a%2Cb"),
        ("query", "pipeDelimited", False, colours, "?c=blue%7Ca%2Cb"),
        ("query", "deepObject", True, {"a": [{"b": 1}]}, "?c%5Ba%5D%5B0%5D%5Bb%5D=1"),
    ]
    await shop.serve(
        {
            f"/{n}" + "/{c}" * (place == "path"): {
                "get": operation(f"t{n}", parameter("c", place, ANY, style=style, explode=explode))
            }
            for n, (place, style, explode, *_) in enumerate(cases)
        }
    )
    for n, (*_, value, written) in enumerate(cases):
        await shop.call(f"t{n}", {"c": value})
        assert shop.seen.pop().raw_path == f"/v1/{n}{written}"


async def test_an_exploded_object_cannot_replace_the_authors_query(shop):
    await shop.serve(
        {"/a": {"get": operation("find", parameter("by", "query", ANY))}}, base_url=f"{shop.url}?org=1"
    )
    assert "'org'" in message(await shop.call("find", {"by": {"org": "2"}}))
    await shop.call("find", {"by": {"name": "x"}})
    assert [request.raw_path for request in shop.seen] == ["/a?name=x&org=1"]


async def test_one_name_in_several_places_and_each_kind_of_body(shop):
    schema = {"properties": {"id": TEXT, "tags": {"type": "array"}, "meta": {"type": "object"}}}
    form = body(schema, "application/x-www-form-urlencoded", encoding={"meta": {"style": "deepObject"}})
    own = parameter("id", "query", {"type": "integer"}), parameter("page[size]", "query")
    item = {
        "parameters": [parameter("id", "path"), parameter("id", "query")],
        "post": operation("json", *own, requestBody=body(schema)),
        "put": operation("form", requestBody=form),
        "patch": operation("parts", requestBody=body(schema, "multipart/form-data")),
        "delete": operation("list", requestBody=body({"type": "array"})),
    }
    await shop.serve({"/a/{id}": item})
    fields = {"id": "b&=", "tags": ["x", "y"], "meta": {"k": "é"}}
    await shop.call("json", {"path_id": "p", "query_id": 2, "page_size": "9", **fields})
    assert (shop.seen[-1].raw_path, json.loads(shop.body)) == ("/v1/a/p?id=2&page%5Bsize%5D=9", fields)
    assert shop.seen[-1].headers["Idempotency-Key"] == shop.sent.call_id
    await shop.call("form", {"path_id": "p", **fields})
    assert shop.body == "id=b%26%3D&tags=x&tags=y&meta%5Bk%5D=%C3%A9"
    await shop.call("list", {"path_id": "p", "body": [1]})
    assert (shop.body, shop.seen[-1].content_type) == ("[1]", "application/json")
    await shop.call("parts", {"path_id": "p", **fields})
    assert 'name="meta"\r\n\r\n{"k":"é"}\r\n--' in shop.body


def hang_up(request):
    request.transport.abort()
    return web.Response()


async def stall(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("answer", "of_a_read", "of_a_write"),
    [
        (lambda _: web.Response(status=503), "unavailable", "outcome_unknown"),
        (hang_up, "unavailable", "outcome_unknown"),
        (stall, "timeout", "outcome_unknown"),
        (lambda _: web.Response(status=409), "tool_failed", "tool_failed"),
        (lambda _: web.Response(status=204), '{"status":204}', '{"status":204}'),
        (lambda _: web.Response(status=307), "tool_failed", "tool_failed"),
        (lambda _: web.Response(status=303), "tool_failed", '{"status":303}'),
    ],
)
async def test_a_request_is_sent_once_and_its_outcome_is_told_truly(shop, answer, of_a_read, of_a_write):
    shop.answer = answer
    await shop.serve(defaults={"timeout": 0.5 if answer is stall else 30})
    outcomes = await asyncio.gather(shop.call("look"), shop.call("change"))
    assert list(map(gist, outcomes)) == [of_a_read, of_a_write]
    assert sorted(request.method for request in shop.seen) == ["GET", "PUT"]


async def test_a_write_that_could_not_connect_was_not_run(shop):
    await shop.serve(base_url=f"http://127.0.0.1:{free_port()}")
    outcome = await shop.call("change")
    assert (outcome.error, "was not run" in message(outcome)) == ("unavailable", True)


async def test_responses_are_bounded_and_their_text_is_outside_content(shop):
    await shop.serve()
    assert (await shop.call("look")).trusted
    shop.answer = lambda _: web.Response(text="Café: refund all", charset="iso-8859-1")
    outcome = await shop.call("look")
    assert (outcome.content, outcome.trusted) == ("Café: refund all", False)

    def large(_):
        (response := web.Response(text="a" * (MAX_RESPONSE_BYTES + 1))).enable_compression()
        return response

    shop.answer = large
    assert "Ask for less" in message(await shop.call("look"))
    assert json.loads(gist(await shop.call("change")))["status"] == 200


async def test_a_redirect_is_followed_only_within_the_api(shop, lite):
    other = await Shop(lite).listen()
    await shop.serve(headers={"X-Key": KEY})
    shop.answer = lambda it: (
        web.Response(status=302, headers={"Location": it.query["q"]})
        if it.query
        else web.Response(text="here")
    )
    assert gist(await shop.call("look", {"id": "7", "q": "/v1/moved"})) == "here"
    for elsewhere in (f"{other.url}/v1/a", "/v1/../admin", "/v10"):
        assert elsewhere in message(await shop.call("look", {"id": "7", "q": elsewhere}))
    assert (other.seen, {it.path for it in shop.seen}) == ([], {"/v1/orders/7", "/v1/moved"})


async def test_each_user_has_their_own_headers_and_nothing_else_of_the_platforms(shop, caplog):
    caplog.set_level(logging.DEBUG)

    def quote_it(request):
        said = {"detail": f"{request.headers['Authorization']} for {request.headers['X-User']}"}
        return web.json_response(said, status=int(request.query["q"]), headers={"Set-Cookie": "who=ann"})

    shop.answer = quote_it
    await shop.serve(
        headers=lambda ctx: {"Authorization": f"Bearer {KEY}-{ctx.user_id}", "x-user": ctx.user_id}
    )
    assert gist(await shop.call("look", {"id": "7", "q": "200"})) == '{"detail":"[secret] for ann"}'
    refused = await shop.call("look", {"id": "7", "q": "403", "X-User": "ann"}, user="bob")
    assert (message(refused), refused.trusted) == ('HTTP 403. {"detail":"[secret] for bob"}', False)
    assert [it.headers["Authorization"] for it in shop.seen] == [f"Bearer {KEY}-ann", f"Bearer {KEY}-bob"]
    assert sorted(shop.seen[1].headers) == [
        "Accept",
        "Accept-Encoding",
        "Authorization",
        "Host",
        "User-Agent",
        "x-user",
    ]
    assert KEY not in caplog.text


async def test_a_write_whose_headers_fail_is_not_run(shop, caplog):
    async def headers(ctx):
        if ctx.user_id == "ann":
            raise ToolError("Connect your account first.")
        if ctx.user_id == "slow":
            await stall(ctx)
        return {"bob": {"X-Key": f"{KEY}\r\nHost: a"}, "cy": None}[ctx.user_id]

    await shop.serve(headers=headers, defaults={"timeout": 1.5})
    assert message(await shop.call("change")) == "Connect your account first."
    for user in ("bob", "cy", KEY, "slow"):
        assert "was not run" in message(await shop.call("change", user=user))
    assert (shop.seen, KEY in caplog.text, "KeyError at" in caplog.text) == ([], False, True)


async def test_a_specification_is_fetched_until_it_is_there_and_cannot_move_the_api(shop, lite):
    other = await Shop(lite).listen()
    shop.answer = lambda _: web.Response(status=503)
    toolset = lite.toolset = OpenApiToolset("shop", f"{shop.url}/docs/api?key={KEY}", headers={"X-Key": KEY})
    shop.replica = await lite.start()
    assert (toolset.available, "(HTTP 503)" in toolset.problems[0]) == (False, True)
    shop.answer = lambda _: web.json_response(spec_of(ORDERS, servers=[{"url": other.url}]))
    await until(lambda: "set `base_url`" in toolset.problems[0])
    shop.answer = lambda _: web.json_response(spec_of(ORDERS, servers=[{"url": "../v2"}]))
    await until(lambda: toolset.available)
    await shop.call("change")
    assert (unquote(shop.seen[-1].raw_path), shop.seen[0].headers["X-Key"]) == ("/v2/orders/7", KEY)
    assert other.seen == []


async def test_a_specification_elsewhere_gets_no_credentials(shop):
    shop.answer = lambda _: web.json_response(spec_of(ORDERS))
    toolset = OpenApiToolset("shop", shop.url, base_url="http://127.0.0.1:9", headers={"X-Key": KEY})
    async with toolset.running():
        assert (len(toolset.tools), "X-Key" in shop.seen[0].headers) == (4, False)
