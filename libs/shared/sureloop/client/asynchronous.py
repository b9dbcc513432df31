"""The client's one implementation."""

import asyncio
import mimetypes
import uuid
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

import aiohttp

from sureloop.client.answers import answering, approving, denying, verdict
from sureloop.client.errors import ClientError
from sureloop.client.transport import Json, Token, Transport, path_of
from sureloop.client.turns import ToolCall, Turn, calls_in, calls_named, interrupts_in, turn_of

CANCEL_SECONDS = 3


class AsyncClient:
    """Talks to Sureloop as one user. `token` is theirs, or a function that gives a fresh one."""

    def __init__(
        self,
        url: str,
        token: Token = None,
        *,
        timezone: str | None = None,
        locale: str | None = None,
        retry_seconds: float = 60,
        on_retry: Callable[[ClientError], None] | None = None,
        ca_file: str | Path | None = None,
    ) -> None:
        self._transport = Transport(url, token, retry_seconds, on_retry, ca_file)
        self._region = {name: value for name, value in (("timezone", timezone), ("locale", locale)) if value}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """No connection outlives its request, so there is nothing to close."""

    async def run(
        self,
        agent: str,
        text: str = "",
        *,
        thread: str | None = None,
        files: Sequence[str | Mapping[str, Any]] = (),
        input: Mapping[str, Any] | None = None,
        resume: Sequence[Mapping[str, Any]] = (),
        run_id: str | None = None,
    ) -> Turn:
        """Send a message, and wait for its turn. If the wait is interrupted, the run is cancelled."""
        body = self._run_input(text, thread, files, input, resume, run_id)
        events = []
        try:
            async for event in self._transport.events(body["threadId"], (agent, body)):
                events.append(event)
            return await self._turn(agent, events)
        except asyncio.CancelledError:
            # The caller may never have learnt the thread's id, so nobody else could stop it.
            with suppress(ClientError, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self._stop(body["threadId"], body["runId"], is_stored=bool(events))
            raise
        except ClientError as error:
            error.thread, error.run_id = body["threadId"], body["runId"]
            error.in_doubt |= len(events) > 1
            raise

    def stream(
        self,
        agent: str,
        text: str = "",
        *,
        thread: str | None = None,
        files: Sequence[str | Mapping[str, Any]] = (),
        input: Mapping[str, Any] | None = None,
        resume: Sequence[Mapping[str, Any]] = (),
        run_id: str | None = None,
    ) -> AsyncGenerator[Json, None]:
        """Send a message, and give its run's AG-UI events. If you stop reading, the run goes on."""
        body = self._run_input(text, thread, files, input, resume, run_id)
        return self._transport.events(body["threadId"], (agent, body))

    def attach(self, thread: str) -> AsyncGenerator[Json, None]:
        """The events of the thread's current or latest run, from its beginning."""
        return self._transport.events(thread, None)

    async def wait(self, thread: str) -> Turn:
        """The turn of the thread's current or latest run, once that has ended."""
        events = [event async for event in self.attach(thread)]
        return await self._turn((await self._get("threads", thread))["agent"], events)

    async def approve(self, turn: Turn, *calls: ToolCall, edit: Mapping[str, Any] | None = None) -> Turn:
        """Approve every waiting call, or only these and deny the rest. `edit` replaces the arguments."""
        return await self.run(turn.agent, thread=turn.thread, resume=approving(turn, calls, edit))

    async def deny(self, turn: Turn, reason: str | None = None) -> Turn:
        return await self.run(turn.agent, thread=turn.thread, resume=denying(turn, reason))

    async def answer(self, turn: Turn, text: str | None, call: ToolCall | None = None) -> Turn:
        """Answer the first of the turn's `questions`, or this one. None declines."""
        return await self.run(turn.agent, thread=turn.thread, resume=answering(turn, text, call))

    async def cancel(self, thread: str, run_id: str | None = None) -> bool:
        """Stop the current run, or this one. False if there was nothing to stop."""
        # Without an id, a repeat could stop the next run in the queue.
        answer = await self._transport.read(
            "POST", path_of("threads", thread, "cancel"), params={"runId": run_id}, repeatable=bool(run_id)
        )
        return self._transport.parsed(answer, "runId")["runId"] is not None

    async def history(self, thread: str, *, cursor: str | None = None, limit: int = 100) -> Json:
        """The newest page of messages. Its `nextCursor` leads to older ones."""
        return await self._get("threads", thread, "history", key="messages", cursor=cursor, limit=limit)

    async def agents(self) -> list[Json]:
        agents: list[Json] = (await self._get("agents", key="agents"))["agents"]
        return agents

    async def approvals(
        self, status: Literal["waiting", "decided"] = "waiting", *, limit: int | None = None
    ) -> list[Json]:
        """The inbox: all that this user may decide, or the latest `limit`."""
        found: list[Json] = []
        cursor = None
        while True:
            page = await self._get("approvals", key="approvals", status=status, cursor=cursor)
            found += page["approvals"]
            if not (cursor := page["nextCursor"]) or (limit is not None and len(found) >= limit):
                return found[:limit]

    async def decide(
        self,
        approval_id: str,
        approved: bool,
        *,
        edit: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Json:
        """Decide one of the inbox's approvals, and give it as it then stands."""
        path, body = path_of("approvals", approval_id), verdict(approved, edit, reason)
        try:
            return self._transport.parsed(await self._transport.read("POST", path, body, repeatable=True))
        except ClientError as error:
            if error.code == "already_decided" and error.in_doubt:
                # The decision that came first may be our own, whose answer was lost.
                wanted = ("approved",) if approved else ("denied", "withdrawn")
                for it in await self.approvals("decided", limit=200):
                    if it["id"] == approval_id and it["status"] in wanted and edit in (None, it["arguments"]):
                        return it
            raise

    async def upload(
        self, file: str | Path | bytes, *, name: str | None = None, mime_type: str | None = None
    ) -> Json:
        """Store a file, from its path or its bytes, for a message's `files`."""
        data = file if isinstance(file, bytes) else await asyncio.to_thread(Path(file).read_bytes)
        name = name or ("file" if isinstance(file, bytes) else Path(file).name)
        mime_type = mime_type or mimetypes.guess_type(name)[0] or "application/octet-stream"

        def form() -> aiohttp.FormData:
            form = aiohttp.FormData(quote_fields=False)
            form.add_field("file", data, filename=name, content_type=mime_type)
            return form

        # A second copy is never used, and so expires.
        return self._transport.parsed(await self._transport.read("POST", "/v1/files", form, repeatable=True))

    async def download(self, file_id: str) -> bytes:
        return await self._transport.read("GET", path_of("files", file_id), repeatable=True)

    async def request(
        self, method: str, path: str, json: Json | None = None, *, params: Mapping[str, Any] | None = None
    ) -> Json | None:
        """Call any other route that speaks JSON, such as `request("GET", "/v1/threads")`."""
        if not path.startswith("/"):
            raise ValueError("path must begin with /, as /v1/threads does.")
        answer = await self._transport.read(method, path, json, params, repeatable=method.upper() == "GET")
        return self._transport.parsed(answer) if answer else None

    def _run_input(
        self,
        text: str,
        thread: str | None,
        files: Sequence[str | Mapping[str, Any]],
        input: Mapping[str, Any] | None,
        resume: Sequence[Mapping[str, Any]],
        run_id: str | None,
    ) -> Json:
        run_id = uuid.uuid4().hex if run_id is None else run_id
        ids = [file if isinstance(file, str) else file["id"] for file in files]
        parts = [{"type": "document", "source": {"type": "file", "value": id_}} for id_ in ids]
        content = [{"type": "text", "text": text}, *parts] if parts else text
        typed = {} if input is None else {"input": dict(input)}
        # Every id follows from the run's, so that the same `run_id` makes the same request.
        return {
            "threadId": run_id if thread is None else thread,
            "runId": run_id,
            "protocolVersion": "1.0",
            "messages": [{"id": run_id, "role": "user", "content": content}] if content or not resume else [],
            "resume": [dict(entry) for entry in resume] or None,
            "forwardedProps": {**self._region, **typed, "onDisconnect": "continue"},
        }

    async def _turn(self, agent: str, events: list[Json]) -> Turn:
        first = events[0]
        if first["type"] == "RUN_ERROR":
            raise ClientError(first["message"], first["code"])
        thread = first["threadId"]
        report = await self._get("threads", thread, "runs", first["runId"], key="messages")
        history: Json = {"messages": [], "pending": []}
        # Only history has the calls that an earlier run made, and says which are pending.
        if named := calls_named(report["messages"], interrupts_in(events)):
            history = page = await self.history(thread)
            while page["nextCursor"] and named - calls_in(history).keys():
                page = await self.history(thread, cursor=page["nextCursor"], limit=1000)
                history["messages"][:0] = page["messages"]
        return turn_of(agent, events, report, history)

    async def _stop(self, thread: str, run_id: str, *, is_stored: bool) -> None:
        """A run that is on its way cannot be stopped before it has arrived."""
        while not is_stored:
            with suppress(ClientError):
                await self._get("threads", thread, "runs", run_id)
                break
            await asyncio.sleep(0.2)
        await self.cancel(thread, run_id)

    async def _get(self, *parts: str, key: str | None = None, **params: Any) -> Json:
        answer = await self._transport.read("GET", path_of(*parts), params=params, repeatable=True)
        return self._transport.parsed(answer, *filter(None, [key]))
