"""The service's API. Only the platform's other services call it; users come through the gateway."""

import asyncio
import hmac
from dataclasses import dataclass, field
from typing import Annotated, NoReturn

from fastapi import APIRouter, Depends, Query, Request, WebSocket
from starlette.requests import ClientDisconnect, HTTPConnection

from sureloop.bus.port import Bus
from sureloop.runtime.errors import Outage
from sureloop.runtime.tasks import Tasks
from sureloop_asr.decoding import too_large
from sureloop_asr.engine import Engine, Status
from sureloop_asr.live import LiveSession
from sureloop_asr.racing import first_of
from sureloop_asr.recordings import PATIENCE_SECONDS, Recordings
from sureloop_asr.session_limit import SessionLimit
from sureloop_platform.speech import MAX_AUDIO_BYTES, SpeechRefused, Transcript

_READY_SECONDS = 3


@dataclass(frozen=True)
class Parts:
    bus: Bus
    engine: Engine
    recordings: Recordings
    limit: SessionLimit
    secret: bytes = field(repr=False)
    idle_seconds: float
    sessions: Tasks = field(default_factory=Tasks)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)


async def _authorised(connection: HTTPConnection) -> Parts:
    parts: Parts = connection.app.state.parts
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    # Headers are decoded as Latin-1, so this gives back the bytes that were sent.
    if scheme.lower() != "bearer" or not hmac.compare_digest(token.encode("latin-1"), parts.secret):
        message = "The asr service refused the credentials: the services differ in SURELOOP_SERVICE_SECRET."
        raise SpeechRefused(401, "unauthorized", message)
    return parts


Service = Annotated[Parts, Depends(_authorised)]
User = Annotated[str, Query(min_length=1)]

router = APIRouter()


@router.post("/v1/transcriptions")
async def transcribe(request: Request, service: Service, user: User, language: str = "") -> Transcript:
    if int(request.headers.get("content-length", 0)) > MAX_AUDIO_BYTES:
        raise too_large()
    with service.limit.take(user, file=True):
        data = await _receive(request, service.idle_seconds)
        return await first_of(
            service.recordings.transcribe(data, language or None, PATIENCE_SECONDS), _hung_up(request)
        )


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, service: Service, user: User, language: str = "") -> None:
    await socket.accept()
    session = LiveSession(socket, service.engine, service.idle_seconds)
    await service.sessions.spawn(session.run(service.limit, user, language or None, service.stopping))


@router.get("/v1/status", response_model_exclude_none=True)
async def status(service: Service) -> Status:
    return service.engine.status


@router.get("/healthz")
async def alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz")
async def ready(request: Request) -> dict[str, str]:
    """The engine is left out: it starts on first use, which a replica that is not ready would never get."""
    try:
        async with asyncio.timeout(_READY_SECONDS):
            await request.app.state.parts.bus.check()
    except TimeoutError:
        raise Outage("Kafka", "it did not answer in time") from None
    return {"status": "ok"}


async def _receive(request: Request, idle_seconds: float) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(idle_seconds) as idle:
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_AUDIO_BYTES:
                    raise too_large()
                idle.reschedule(asyncio.get_running_loop().time() + idle_seconds)
    except (ClientDisconnect, TimeoutError):
        raise SpeechRefused(400, "upload_incomplete", "The upload stopped before its end.") from None
    return bytes(body)


async def _hung_up(request: Request) -> NoReturn:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    raise SpeechRefused(400, "caller_left", "The caller left before the transcript was ready.")
