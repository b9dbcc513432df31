"""MCP's messages over streamable HTTP: the stateless protocol, and the older ones with `initialize`."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StrictInt, ValidationError
from starlette.datastructures import Headers

Json = dict[str, Any]

STATELESS = "2026-07-28"
WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26")
INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32600, -32601, -32602
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022
# Outside the range that JSON-RPC and MCP keep for themselves.
REFUSED = -31000

# A list of tools holds an agent's description, which not every user may see.
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}

RequestId = StrictInt | Annotated[str, Field(max_length=1000)]


class Capabilities(BaseModel):
    """We need none, and keep none for as long as a run lasts."""


class Meta(BaseModel):
    version: str | None = Field(None, alias="io.modelcontextprotocol/protocolVersion", max_length=100)
    capabilities: Capabilities | None = Field(None, alias="io.modelcontextprotocol/clientCapabilities")
    progress_token: RequestId | None = Field(None, alias="progressToken")
    idempotency_key: str | None = Field(None, alias="sureloop/idempotencyKey", max_length=1000)


class Params(BaseModel):
    meta: Meta | None = Field(None, alias="_meta")
    name: str | None = None
    arguments: Json | None = None
    request_id: RequestId | None = Field(None, alias="requestId")
    protocol_version: str | None = Field(None, alias="protocolVersion", max_length=100)


class Message(BaseModel):
    """A JSON-RPC request, or without `id` a notification."""

    jsonrpc: Literal["2.0"]
    id: RequestId | None = None
    method: str = Field(max_length=200)
    params: Params | None = None

    @property
    def cancelled_id(self) -> RequestId | None:
        return self.params.request_id if self.params and self.method == "notifications/cancelled" else None


class RpcError(Exception):
    def __init__(self, id_: RequestId | None, code: int, message: str, status: int, data: Any = None) -> None:
        super().__init__(message)
        error = {"code": code, "message": message} | ({} if data is None else {"data": data})
        self.body, self._status = {"jsonrpc": "2.0", "id": id_, "error": error}, status

    def response(self, headers: Mapping[str, str] | None = None) -> JSONResponse:
        return JSONResponse(self.body, self._status, headers)


@dataclass(frozen=True)
class Exchange:
    """One request, and how to answer it in its own version of the protocol."""

    id: RequestId
    method: str
    params: Params
    meta: Meta
    is_stateless: bool

    def result(self, fields: Json) -> Json:
        kind = {"resultType": "complete"} if self.is_stateless else {}
        return {"jsonrpc": "2.0", "id": self.id, "result": kind | fields}

    def progress(self, count: int) -> Json | None:
        if self.meta.progress_token is None:
            return None
        params = {"progressToken": self.meta.progress_token, "progress": count}
        return {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}


def exchange_of(body: Any, headers: Headers) -> Exchange | Message:
    """A notification is given as it is. Raises `RpcError`."""
    try:
        message = Message.model_validate(body)
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"])) or "the body"
        raise RpcError(None, INVALID_REQUEST, f"Send one JSON-RPC message. Check {where}.", 400) from None
    if message.id is None:
        if "id" in message.model_fields_set:
            raise RpcError(None, INVALID_REQUEST, "A request's id may not be null.", 400)
        return message
    params = message.params or Params.model_validate({})
    meta, version = params.meta or Meta.model_validate({}), headers.get("mcp-protocol-version")
    is_stateless = message.method != "initialize" and not (
        meta.version is None and version in (None, *WITH_HANDSHAKE)
    )
    exchange = Exchange(message.id, message.method, params, meta, is_stateless)
    if is_stateless:
        _check_envelope(exchange, headers)
    return exchange


def about_server(exchange: Exchange, name: str, tool: Json) -> JSONResponse:
    """Answers any request but `tools/call`."""
    server = {"name": name, "version": "1"}
    offer: Json = {"capabilities": {"tools": {}}}
    match exchange.method, exchange.is_stateless:
        case "server/discover", True:
            known = {
                "supportedVersions": [STATELESS],
                "_meta": {"io.modelcontextprotocol/serverInfo": server},
            }
            return JSONResponse(exchange.result(offer | known | _UNCACHED))
        case "initialize", False:
            wanted = exchange.params.protocol_version
            version = wanted if wanted in WITH_HANDSHAKE else WITH_HANDSHAKE[0]
            result = exchange.result({**offer, "protocolVersion": version, "serverInfo": server})
            # It is stored nowhere. It only tells apart two clients whose requests have the same ids.
            return JSONResponse(result, headers={"Mcp-Session-Id": secrets.token_hex(16)})
        case "tools/list", _:
            return JSONResponse(
                exchange.result({"tools": [tool], **(_UNCACHED if exchange.is_stateless else {})})
            )
        case "ping", False:
            return JSONResponse(exchange.result({}))
        case _:
            # To an older client, a 404 means that its session has ended.
            status = 404 if exchange.is_stateless else 200
            raise RpcError(exchange.id, METHOD_NOT_FOUND, f"There is no method {exchange.method}.", status)


def _check_envelope(exchange: Exchange, headers: Headers) -> None:
    """A proxy may have let the request through by its headers, so they must say what its body does."""
    meta, version = exchange.meta, headers.get("mcp-protocol-version", "")
    if meta.version in (None, version) and version != STATELESS:
        versions = {"supported": [STATELESS, *WITH_HANDSHAKE], "requested": version}
        raise RpcError(exchange.id, UNSUPPORTED_VERSION, "Unsupported protocol version", 400, versions)
    if meta.version is None or meta.capabilities is None:
        raise RpcError(
            exchange.id, INVALID_PARAMS, "params._meta needs protocolVersion and clientCapabilities.", 400
        )
    expected = {"MCP-Protocol-Version": meta.version, "Mcp-Method": exchange.method}
    if exchange.method == "tools/call" and exchange.params.name:
        expected["Mcp-Name"] = exchange.params.name
    for name, value in expected.items():
        if headers.getlist(name) != [value]:
            raise RpcError(exchange.id, HEADER_MISMATCH, f"The header {name} does not match the body.", 400)
