"""One socket: audio goes up to the asr service, and what it hears comes back."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

import aiohttp
from starlette.websockets import WebSocket, WebSocketDisconnect, WebSocketState

from sureloop.protocol.text import dump_json
from sureloop.runtime.errors import Outage
from sureloop_gateway.asr import Upstream, language_hint, no_asr
from sureloop_gateway.gateway import Gateway, throttle
from sureloop_gateway.runs.run_input import options_in
from sureloop_gateway.runs.starting import require_agent
from sureloop_gateway.views.links import Links
from sureloop_gateway.views.presenter import Presenter
from sureloop_gateway.voice.conversation import Conversation
from sureloop_gateway.voice.frames import End, Next, Resume, Start, bad_frame, read_frame
from sureloop_platform import metrics
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem, as_problem
from sureloop_platform.speech import Heard

logger = logging.getLogger(__name__)

_START_SECONDS = 10
# A client that reads nothing for this long has gone.
_SEND_SECONDS = 20
_BACKLOG = 1000
_END = End().model_dump_json()
_NORMAL, _REFUSED, _TRY_LATER = 1000, 1008, 1013


async def serve_socket(socket: WebSocket, gateway: Gateway, links: Links) -> None:
    await socket.accept()
    session = _Session(socket, gateway, links)
    with suppress(WebSocketDisconnect):
        try:
            await session.serve()
        except* WebSocketDisconnect:
            pass
        except* Exception as failures:
            error = failures.exceptions[0]
            if not isinstance(error, Problem | Outage):
                logger.error("A speech socket failed", exc_info=error)
            problem = as_problem(error, "gateway").document
            if isinstance(error, Problem):
                metrics.HTTP_REFUSALS.labels("gateway", error.code).inc()
            await session.send({"type": "error", "code": problem.code, "text": problem.detail})
            await socket.close(_TRY_LATER if problem.status == 429 or problem.status >= 500 else _REFUSED)
        else:
            await socket.close(_NORMAL)


class _Session:
    def __init__(self, socket: WebSocket, gateway: Gateway, links: Links) -> None:
        self._socket = socket
        self._gateway = gateway
        self._links = links
        self._conversation: Conversation | None = None

    async def serve(self) -> None:
        gateway, start = self._gateway, await self._opening_frame()
        scheme, _, bearer = self._socket.headers.get("authorization", "").partition(" ")
        token = start.token or (bearer if scheme.lower() == "bearer" else None)
        user = await gateway.authenticator.user(token)
        (allowance := allowance_of(self._socket)).admit(user.id)
        if gateway.asr is None:
            raise no_asr()
        if start.agent is not None:
            require_agent(gateway, user, start.agent)
        await throttle(gateway, f"speech:{user.id}", "ask for {} transcriptions")
        locale = gateway.caller(await gateway.active(user), options_in(start.forwarded_props)).locale
        language = language_hint(start.language, locale)
        async with gateway.asr.listen(user.id, language) as upstream, asyncio.TaskGroup() as tasks:
            if start.agent is not None:
                presenter = Presenter(gateway.ports.storage, self._links, user.id, allowance)
                self._conversation = Conversation(gateway, user, token, start, presenter, self.send, tasks)
            uplink = tasks.create_task(self._relay_audio(upstream))
            # Read apart from its use: a sentence may wait long for its turn, and pings must be answered.
            words: asyncio.Queue[Heard] = asyncio.Queue(_BACKLOG)
            tasks.create_task(_read_words(upstream, words))
            await self._relay_words(words)
            if self._conversation:
                await self._conversation.finish()
            uplink.cancel()
        await self.send({"type": "done"})

    async def send(self, frame: dict[str, Any]) -> None:
        if WebSocketState.DISCONNECTED in (self._socket.client_state, self._socket.application_state):
            raise WebSocketDisconnect
        try:
            async with asyncio.timeout(_SEND_SECONDS):
                await self._socket.send_text(dump_json(frame))
        except TimeoutError:
            raise WebSocketDisconnect from None

    async def _opening_frame(self) -> Start:
        try:
            async with asyncio.timeout(min(_START_SECONDS, self._gateway.settings.asr_idle_seconds)):
                frame = await self._receive()
        except TimeoutError:
            raise Problem(408, "idle", 'No frame came. Begin with {"type": "start"}.') from None
        if not isinstance(frame, Start):
            raise bad_frame('Begin with the frame {"type": "start"}.')
        return frame

    async def _receive(self) -> bytes | Start | Resume | Next | End:
        message = await self._socket.receive()
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        return read_frame(message["text"]) if message.get("text") is not None else bytes(message["bytes"])

    async def _relay_audio(self, upstream: Upstream) -> None:
        """Goes on after `end`, to notice a client that leaves."""
        ended = False
        while True:
            frame = await self._receive()
            if isinstance(frame, Resume) and self._conversation:
                self._conversation.resume(frame)
            elif isinstance(frame, Next) and self._conversation:
                self._conversation.prepare(frame)
            elif isinstance(frame, Resume | Next | Start):
                raise bad_frame(
                    "`start` comes once. `resume` and `next` need an agent and a thread named in it."
                )
            elif not ended:
                ended = isinstance(frame, End)
                # If it has hung up, the reason is among the frames that it sent.
                with suppress(aiohttp.ClientError, ConnectionError):
                    await (
                        upstream.send_bytes(frame) if isinstance(frame, bytes) else upstream.send_str(_END)
                    )

    async def _relay_words(self, words: asyncio.Queue[Heard]) -> None:
        while (heard := await words.get()).type != "done":
            if heard.type == "error":
                # This one answers `end`, and a `resume` frame may have started a run all the same.
                if heard.code == "no_speech" and self._conversation:
                    await self._conversation.finish()
                passing = heard.code in ("too_many_sessions", "speech_busy", "speech_failed")
                raise Problem(503 if passing else 400, heard.code or "speech_failed", heard.text)
            if heard.type == "final" and self._conversation:
                await self._conversation.hear_sentence(heard.text)
                continue
            await self.send({"type": heard.type} | ({} if heard.type == "ready" else {"text": heard.text}))
            if heard.text and self._conversation:
                self._conversation.hear_words()


async def _read_words(upstream: Upstream, words: asyncio.Queue[Heard]) -> None:
    while (message := await upstream.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        if message.type is aiohttp.WSMsgType.BINARY:
            continue  # a heartbeat
        await words.put(heard := Heard.model_validate_json(message.data))
        if heard.type in ("done", "error"):
            return
    await words.put(
        Heard(type="error", code="speech_failed", text="The speech service hung up. Connect again.")
    )
