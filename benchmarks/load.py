"""The load generator. It shares the cores with what is measured, so it uses no HTTP library but a parser."""

import asyncio
import itertools
import re
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, cast

import httptools

from benchmarks.workload import Event, Pace, Question, WrongOutput, check_answer, events_of, run_input, said

RUN_SECONDS = 120
_TEXT = re.compile(rb'"type": ?"TEXT_MESSAGE_CONTENT"')
# Every question differs, so that no cache can answer it, and has the same length.
numbers = itertools.cycle(range(100_000, 900_000))


@dataclass(frozen=True)
class Endpoint:
    port: int
    path: str
    tokens: Sequence[str] = ("",)


@dataclass
class Tally:
    first_tokens: list[float] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)
    ended_at: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def runs(self) -> int:
        return len(self.durations)

    def without_failure(self) -> Self:
        """For warming up and for measurements that a single wrong run would spoil."""
        if self.failures:
            raise WrongOutput(f"{len(self.failures)} runs failed. First: {self.failures[0]}")
        return self


class Connection(asyncio.Protocol):
    """Reads a response without waking a task for each word."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    async def exchange(self, request: bytes) -> tuple[list[Event], float | None]:
        """The events, and the seconds from sending the request to the first text."""
        self._parser, self._received = httptools.HttpResponseParser(self), bytearray()
        self._first_token: float | None = None
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._sent = time.perf_counter()
        self.transport.write(request)
        await self._ended
        if (status := self._parser.get_status_code()) != 200:
            raise WrongOutput(f"HTTP {status}: {bytes(self._received[:300])!r}")
        return events_of(bytes(self._received)), self._first_token

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError as error:
            self._fail(f"The response is not HTTP: {error}")

    def on_body(self, body: bytes) -> None:
        self._received += body
        if self._first_token is None and _TEXT.search(self._received):
            self._first_token = time.perf_counter() - self._sent

    def on_message_complete(self) -> None:
        if not self._ended.done():
            self._ended.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail("The server closed the connection before the end of its response.")

    def _fail(self, why: str) -> None:
        if hasattr(self, "_ended") and not self._ended.done():
            self._ended.set_exception(WrongOutput(why))


class Client:
    """One user, on one kept-alive connection."""

    def __init__(self, endpoint: Endpoint, user: int) -> None:
        self._port, self.user = endpoint.port, user
        token = endpoint.tokens[user % len(endpoint.tokens)]
        self._head = (
            f"POST {endpoint.path} HTTP/1.1\r\nHost: 127.0.0.1:{endpoint.port}\r\n"
            "Content-Type: application/json\r\nAccept: text/event-stream\r\n"
            + (f"Authorization: Bearer {token}\r\n" if token else "")
        ).encode()
        self._connection: Connection | None = None

    async def ask(self, body: bytes) -> tuple[list[Event], float | None]:
        if self._connection is None or self._connection.transport.is_closing():
            loop = asyncio.get_running_loop()
            _, self._connection = await loop.create_connection(Connection, "127.0.0.1", self._port)
        return await self._connection.exchange(
            b"%sContent-Length: %d\r\n\r\n%s" % (self._head, len(body), body)
        )

    def close(self) -> None:
        if self._connection:
            self._connection.transport.close()


async def repeat(
    endpoint: Endpoint,
    concurrency: int,
    converse: Callable[[Client], Awaitable[Sequence[float | None]]],
    *,
    runs: int | None = None,
    each: int | None = None,
    seconds: float = float("inf"),
    rest: float = 0,
    begins: Sequence[float] = (),
) -> Tally:
    """Keeps `concurrency` runs going until `runs` have begun or `seconds` have passed, and lets them end.

    `converse` makes one run, checks it, and returns its first tokens. A user makes at most `each` runs,
    and waits for their seconds in `begins` before the first.
    """
    tally, until = Tally(), time.perf_counter() + seconds
    tickets = itertools.count() if runs is None else iter(range(runs))

    async def user(number: int) -> None:
        client = Client(endpoint, number)
        await asyncio.sleep(begins[number] if begins else 0)
        for _ in itertools.islice(tickets, each):
            if (began := time.perf_counter()) >= until:
                break
            try:
                async with asyncio.timeout(RUN_SECONDS):
                    first_tokens = await converse(client)
            except (WrongOutput, OSError) as error:
                tally.failures.append(f"{type(error).__name__}: {error}"[:600])
                client.close()
                await asyncio.sleep(0.1)  # or a dead server would be asked in a tight loop
            else:
                tally.ended_at.append(time.perf_counter())
                tally.durations.append(tally.ended_at[-1] - began)
                tally.first_tokens += [waited for waited in first_tokens if waited is not None]
            if rest:
                await asyncio.sleep(rest)
        client.close()

    await asyncio.gather(*map(user, range(concurrency)))
    return tally


async def drive(
    endpoint: Endpoint,
    concurrency: int,
    *,
    pace: Pace = "now",
    thread: str | None = None,
    padding: int = 0,
    check: Callable[[Question, list[Event]], None] = check_answer,
    **bounds: Any,
) -> Tally:
    """Repeats the small run: one sum."""

    async def add(client: Client) -> list[float | None]:
        question = Question(next(numbers), 7, pace, padding)
        events, first_token = await client.ask(run_input([said(question.text)], thread))
        check(question, events)
        return [first_token]

    return await repeat(endpoint, concurrency, add, **bounds)


async def drive_without_failure(endpoint: Endpoint, concurrency: int, runs: int, **options: Any) -> Tally:
    return (await drive(endpoint, concurrency, runs=runs, **options)).without_failure()
