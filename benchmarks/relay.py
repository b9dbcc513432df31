"""The limit: `python -m benchmarks.relay PORT MODEL_URL`. The model's stream in, and AG-UI events out.

It does the least that passes the checks. It stores and validates nothing, and believes its client's history.
"""

import inspect
import json
import sys
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

import aiohttp
import uvloop
from aiohttp import web
from pydantic import TypeAdapter

from benchmarks import shop

Json = dict[str, Any]
Send = Callable[..., Awaitable[None]]
SESSION = web.AppKey("session", aiohttp.ClientSession)
NAMES = {"role": "role", "content": "content", "toolCalls": "tool_calls", "toolCallId": "tool_call_id"}


async def add(a: int, b: int) -> str:
    """Add two numbers."""
    return str(a + b)


def described(tool: shop.Tool) -> Json:
    about = {"name": tool.__name__, "description": inspect.getdoc(tool)}
    return {"type": "function", "function": about | {"parameters": TypeAdapter(tool).json_schema()}}


AGENTS: dict[str, list[shop.Tool]] = {"adder": [add], "clerk": [*shop.UNGATED, shop.refund_order]}
SCHEMAS = {agent: list(map(described, tools)) for agent, tools in AGENTS.items()}
TOOLS = {tool.__name__: tool for tools in AGENTS.values() for tool in tools}


async def run(request: web.Request) -> web.StreamResponse:
    asked = await request.json()
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(kind: str, **fields: Any) -> None:
        await response.write(f"data: {json.dumps({'type': kind, **fields})}\n\n".encode())

    ids, outcome = {"threadId": asked["threadId"], "runId": asked["runId"]}, {"type": "success"}
    messages = [
        {NAMES[key]: message[key] for key in NAMES if key in message} for message in asked["messages"]
    ]
    tools = SCHEMAS[request.match_info["agent"]]
    body = {"model": "scripted", "stream": True, "messages": messages, "tools": tools}
    await send("RUN_STARTED", **ids)
    if asked.get("resume"):
        messages.append(await result_of(messages[-1]["tool_calls"][0], send))
    while call := await relay(request.app[SESSION], body, send):
        if call["function"]["name"] == "refund_order":
            outcome = {"type": "interrupt", "interrupts": [{"id": call["id"], "reason": "tool_call"}]}
            break
        messages.append(await result_of(call, send))
    await send("RUN_FINISHED", **ids, outcome=outcome)
    return response


async def relay(session: aiohttp.ClientSession, body: Json, send: Send) -> Json | None:
    """Passes one reply on, adds it to the messages, and returns its call."""
    message, words, call = uuid.uuid4().hex, [], None
    await send("TEXT_MESSAGE_START", messageId=message, role="assistant")
    async with session.post("chat/completions", json=body) as reply:
        async for line in reply.content:
            if line.startswith(b"data: {"):
                for choice in json.loads(line[6:])["choices"]:
                    if text := choice["delta"].get("content"):
                        words.append(text)
                        await send("TEXT_MESSAGE_CONTENT", messageId=message, delta=text)
                    elif pieces := choice["delta"].get("tool_calls"):
                        if call:
                            call["function"]["arguments"] += pieces[0]["function"]["arguments"]
                        else:
                            call = pieces[0]
    await send("TEXT_MESSAGE_END", messageId=message)
    if call:
        body["messages"].append({"role": "assistant", "content": "".join(words), "tool_calls": [call]})
        await send("TOOL_CALL_START", toolCallId=call["id"], toolCallName=call["function"]["name"])
        await send("TOOL_CALL_ARGS", toolCallId=call["id"], delta=call["function"]["arguments"])
        await send("TOOL_CALL_END", toolCallId=call["id"])
    return call


async def result_of(call: Json, send: Send) -> Json:
    content = await TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
    await send("TOOL_CALL_RESULT", messageId=uuid.uuid4().hex, toolCallId=call["id"], content=content)
    return {"role": "tool", "tool_call_id": call["id"], "content": content}


async def health(request: web.Request) -> web.Response:
    return web.Response(text="ok")


def application(model_url: str) -> web.Application:
    async def session(app: web.Application) -> AsyncIterator[None]:
        connector = aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(f"{model_url}/", connector=connector) as app[SESSION]:
            yield

    app = web.Application()
    app.cleanup_ctx.append(session)
    app.add_routes([web.post("/{agent}/agui", run), web.get("/health", health)])
    return app


if __name__ == "__main__":
    app, port = application(sys.argv[2]), int(sys.argv[1])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())
