"""A long thread's snapshot is one event, larger than SSE readers take by default."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sureloop.testing._conversation import Conversation
from sureloop_cli.chat.api import Api

EVENTS = [{"type": "MESSAGES_SNAPSHOT", "text": "字\u2028" * 2**20}, {"type": "RUN_FINISHED"}]


@pytest.fixture
async def url():
    async def run(_):
        frames = [f"id: {id}\ndata: {json.dumps(e, ensure_ascii=False)}\n\n" for id, e in enumerate(EVENTS)]
        return web.Response(text=": keep-alive\n\n".join(frames), content_type="text/event-stream")

    app = web.Application()
    app.router.add_post("/v1/agents/a/run", run)
    async with TestServer(app) as server:
        yield f"http://127.0.0.1:{server.port}"


async def test_the_chat_reads_an_event_of_several_mib(url):
    events = Api(url, None).events("t", ("a", {"runId": "r"}), on_drop=pytest.fail)
    assert [event async for event in events] == EVENTS


async def test_the_test_kit_reads_an_event_of_several_mib(url):
    conversation = Conversation(url, "a", "token", None, {}, str)
    assert await asyncio.to_thread(conversation._ask, "/v1/agents/a/run", {"runId": "r"}) == EVENTS
