"""The limit: `python -m benchmarks.relay PORT`. The model's stream comes in, and AG-UI text events go out."""

import json
import os
import sys
import uuid
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import uvloop
from aiohttp import web

URL = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
SESSION = web.AppKey("session", aiohttp.ClientSession)
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {"type": "object"}}}]


async def run(request: web.Request) -> web.StreamResponse:
    asked = await request.json()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(kind: str, **fields: Any) -> None:
        await response.write(f"data: {json.dumps({'type': kind, **fields})}\n\n".encode())

    ids, message = {"threadId": asked["threadId"], "runId": asked["runId"]}, uuid.uuid4().hex
    await send("RUN_STARTED", **ids)
    await send("TEXT_MESSAGE_START", messageId=message, role="assistant")
    body = {"model": "scripted", "stream": True, "messages": asked["messages"], "tools": TOOLS}
    async with request.app[SESSION].post(URL, json=body) as reply:
        async for line in reply.content:
            if line.startswith(b"data: {"):
                for choice in json.loads(line[6:])["choices"]:
                    if text := choice["delta"].get("content"):
                        await send("TEXT_MESSAGE_CONTENT", messageId=message, delta=text)
    await send("TEXT_MESSAGE_END", messageId=message)
    await send("RUN_FINISHED", **ids)
    return response


async def health(request: web.Request) -> web.Response:
    return web.Response(text="ok")


async def session(app: web.Application) -> AsyncIterator[None]:
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as app[SESSION]:
        yield


if __name__ == "__main__":
    app = web.Application()
    app.cleanup_ctx.append(session)
    app.add_routes([web.post("/{agent}/agui", run), web.get("/health", health)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
