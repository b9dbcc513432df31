import asyncio

import httpx
import pytest
from fastapi import APIRouter, Request

from sureloop_platform.http.problems import Problem
from sureloop_platform.http.requests import limited
from sureloop_platform.http.serving import new_app

router = APIRouter()


@router.post("/")
async def measure(request: Request, idle: float | None = None):
    return len(await limited(request, 10, Problem(413, "too_much", "Send 10 bytes at most."), idle).body())


async def post(content, **query):
    transport = httpx.ASGITransport(new_app("test", router))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
        return await http.post("/", content=content, params=query)


async def chunked(data):
    for byte in data:
        yield bytes([byte])


@pytest.mark.parametrize("sent", [bytes, chunked])
async def test_the_limit_holds_whether_or_not_the_length_is_declared(sent):
    assert (await post(sent(bytes(10)))).json() == 10
    refusal = await post(sent(bytes(11)))
    assert (refusal.status_code, refusal.json()["code"]) == (413, "too_much")
    assert refusal.headers["content-type"] == "application/problem+json"


async def test_a_body_that_stalls_is_incomplete():
    async def stalled():
        yield b"a"
        await asyncio.Event().wait()

    assert (await post(stalled(), idle=0.01)).json()["code"] == "upload_incomplete"
