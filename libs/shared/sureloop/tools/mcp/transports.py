"""The three ways to a server, with all that it and the `mcp` package log cleared of secrets."""

import asyncio
import logging
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from sureloop.protocol.text import shorten
from sureloop.storage import MAX_RESULT_BYTES
from sureloop.tools.masks import Masks
from sureloop.tools.mcp.server import USER, Server

# The package reports every HTTP error alike. Each request is sent in its caller's context, though.
http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")


@dataclass(repr=False)
class Sender:
    """For whom the current task's requests go: one call, or else the session that it keeps open."""

    masks: Masks
    # From the author's function.
    headers: dict[str, str] = field(default_factory=dict)


sender: ContextVar[Sender] = ContextVar("mcp_sender")

_LIBRARY_LOGGERS = (
    "client",
    "httpx2",
    "mcp.client.client",
    "mcp.client.sse",
    "mcp.client.stdio",
    "mcp.client.streamable_http",
    "mcp.shared.jsonrpc_dispatcher",
)
_MAX_LINE = 64 * 1024


@asynccontextmanager
async def over_http(server: Server) -> AsyncIterator[Any]:
    async with (
        _http_client(server) as http,
        streamable_http_client(
            server.filled(server.url),
            http_client=http,
            keep_open_on_network_error=True,
            max_sse_event_size=2 * MAX_RESULT_BYTES,
        ) as streams,
    ):
        yield streams


@asynccontextmanager
async def over_sse(server: Server, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    """The transport of protocol 2024-11-05. Every answer comes in one stream, whose end calls `on_end`."""

    async def report_end(response: httpx2.Response) -> None:
        if response.request.method == "GET" and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _ReportsEnd(response.stream, on_end)

    http = _http_client(server)
    http.event_hooks["response"].append(report_end)
    async with sse_client(
        server.filled(server.url),
        httpx_client_factory=lambda *_, **__: http,
        max_sse_event_size=2 * MAX_RESULT_BYTES,
    ) as streams:
        yield streams


class _ReportsEnd(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    def __aiter__(self) -> AsyncIterator[bytes]:
        return aiter(self._stream)

    async def aclose(self) -> None:
        self._on_end()
        await self._stream.aclose()


def _http_client(server: Server) -> httpx2.AsyncClient:
    async def note_status(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            http_statuses.get([]).append(response.status_code)

    session = sender.get()

    async def add_headers(request: httpx2.Request) -> None:
        request.headers.update(sender.get(session).headers)

    return httpx2.AsyncClient(
        headers={name: server.filled(value).strip() for name, value in server.headers.items()},
        # Each tool has a timeout and a concurrency limit of its own.
        timeout=httpx2.Timeout(5, read=None, write=None),
        limits=httpx2.Limits(max_connections=None),
        event_hooks={"request": [add_headers], "response": [note_status]},
    )


@asynccontextmanager
async def over_stdio(
    server: Server, on_line: Callable[[str], None], on_exit: Callable[[], None]
) -> AsyncIterator[Any]:
    """`on_line` gets the server's standard error, in a thread. `on_exit` is called when that ends."""
    program, *arguments = map(server.filled, server.command or ())
    cwd = None if server.cwd is None else server.filled(server.cwd)
    if cwd and USER in str(server.cwd):
        os.makedirs(cwd, mode=0o700, exist_ok=True)
    env = {name: server.filled(value) for name, value in server.env.items()}
    parameters = StdioServerParameters(command=program, args=arguments, env=env, cwd=cwd)
    loop = asyncio.get_running_loop()
    errors, errlog = _pipe()

    def relay() -> None:
        with errors:
            starts_line = True
            while line := errors.readline(_MAX_LINE):
                # The rest of a very long line may begin in the middle of a secret.
                if starts_line and line.strip():
                    on_line(shorten(server.masks.hide_in_error(line).rstrip(), 2000))
                starts_line = line.endswith("\n")
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(on_exit)

    reader = threading.Thread(target=relay, daemon=True)
    reader.start()
    try:
        async with stdio_client(parameters, errlog) as streams:
            errlog.close()
            yield streams
    finally:
        errlog.close()
        # Its last words are usually why it ended.
        await asyncio.to_thread(reader.join, 0.5)


def _pipe() -> tuple[TextIO, TextIO]:
    read, write = os.pipe()
    return open(read, encoding="utf-8", errors="replace"), open(write, "w")


@contextmanager
def hiding_in_logs(server: Server) -> Iterator[None]:
    def hide(record: logging.LogRecord) -> bool:
        # A traceback may quote part of a secret, which could not be recognised.
        kind = record.exc_info[0] if record.exc_info else None
        masks = sender.get(Sender(server.masks)).masks
        text = masks.hide_in_error(record.getMessage())
        record.msg = server.masks.hide_in_error(text) + (f" ({kind.__name__})" if kind else "")
        record.args = record.exc_info = None
        return True

    for name in _LIBRARY_LOGGERS:
        logging.getLogger(name).addFilter(hide)
    try:
        yield
    finally:
        for name in _LIBRARY_LOGGERS:
            logging.getLogger(name).removeFilter(hide)
