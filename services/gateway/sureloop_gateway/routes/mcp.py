"""An agent as an MCP server."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse

from sureloop_gateway.auth import User
from sureloop_gateway.body import documented, read_json, validated
from sureloop_gateway.gateway import Gateway
from sureloop_gateway.mcp import giving_up, tool
from sureloop_gateway.mcp.asking import Asking, begin, finish
from sureloop_gateway.mcp.protocol import (
    INVALID_PARAMS,
    REFUSED,
    Exchange,
    Json,
    Message,
    RpcError,
    about_server,
    exchange_of,
)
from sureloop_gateway.mcp.reply import SlowReply
from sureloop_gateway.mcp.retries import Call
from sureloop_gateway.routes.dependencies import TheGateway, TheUser
from sureloop_gateway.runs.starting import admit, require_agent
from sureloop_platform import metrics
from sureloop_platform.http.allowance import MIB, Allowance, allowance_of
from sureloop_platform.http.problems import Problem

router = APIRouter(tags=["runs"])

# A call has no files, and the longest message takes this much even if it is all escapes.
_MAX_BYTES = 2 * MIB
_SESSION = "mcp-session-id"


@router.post(
    "/v1/agents/{agent}/mcp",
    openapi_extra=documented(Message),
    response_class=Response,
    responses={
        200: {
            "description": "A JSON-RPC response",
            "content": {"application/json": {}, "text/event-stream": {}},
        },
        202: {"description": "A notification was taken."},
    },
)
async def serve_mcp(
    agent: str,
    request: Request,
    gateway: TheGateway,
    user: TheUser,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> Response:
    """MCP over streamable HTTP, with the one tool `ask`."""
    require_agent(gateway, user, agent)
    try:
        exchange = exchange_of(await read_json(request, _MAX_BYTES), request.headers)
        if isinstance(exchange, Message):
            if (session := request.headers.get(_SESSION)) and exchange.cancelled_id is not None:
                await giving_up.give_up(gateway.ports, user.id, exchange.cancelled_id, session)
            return Response(status_code=202)
        if exchange.method != "tools/call":
            return about_server(exchange, agent, tool.described(agent, gateway.agents[agent]))
        if exchange.params.name != tool.NAME:
            raise RpcError(exchange.id, INVALID_PARAMS, f"The only tool is {tool.NAME}.", 200)
    except RpcError as error:
        return error.response()
    try:
        return await _ask(gateway, user, agent, exchange, idempotency_key, request)
    except Problem as problem:
        metrics.HTTP_REFUSALS.labels("gateway", problem.code).inc()
        return _refused(exchange, problem)


async def _ask(
    gateway: Gateway, user: User, agent: str, exchange: Exchange, key: str | None, request: Request
) -> Response:
    await admit(gateway, user, agent)
    given, headers = validated(tool.Arguments, exchange.params.arguments or {}), request.headers
    call = Call(
        user_id=user.id,
        agent=agent,
        message=given.message,
        thread_id=given.thread_id,
        key=exchange.meta.idempotency_key or key or None,
        request=(exchange.id, headers.get(_SESSION)),
    )
    allowance = allowance_of(request)
    asking = await begin(gateway, user, call, headers.get("traceparent"), allowance)
    if asking.presence and (session := headers.get(_SESSION)):
        await giving_up.expect(asking.presence, exchange.id, session)
    return SlowReply(
        exchange,
        partial(_answer, gateway, exchange, asking, allowance),
        gateway.settings.keep_alive_seconds,
        asking.presence,
        as_events="text/event-stream" in headers.get("accept", ""),
    )


async def _answer(gateway: Gateway, exchange: Exchange, asking: Asking, allowance: Allowance) -> Json:
    try:
        return exchange.result(await finish(gateway.ports, asking, allowance))
    except Problem as problem:
        detail = f"The message was sent in the thread {asking.thread.id}, but its answer cannot be given."
        return exchange.result(tool.refusal(f"{detail} {problem.document.detail}", problem.code))


def _refused(exchange: Exchange, problem: Problem) -> Response:
    """MCP clients do not read problem documents. What a model could mend goes to it as the tool's error."""
    document = problem.document
    if problem.status < 429:
        return JSONResponse(exchange.result(tool.refusal(document.detail, problem.code)))
    data = document.model_dump(exclude_none=True)
    return RpcError(exchange.id, REFUSED, document.detail, problem.status, data).response(problem.headers)
