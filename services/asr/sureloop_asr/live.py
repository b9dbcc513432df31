"""One live session: a caller's frames go to the engine, and what it hears goes back."""

import asyncio
import logging
import re
from contextlib import suppress
from typing import NoReturn

from starlette.websockets import WebSocket, WebSocketDisconnect

from sureloop.protocol.text import parse_json
from sureloop.runtime.tasks import first_of
from sureloop_asr.engine import BYTES_PER_SECOND, PAUSE_SECONDS, Engine, Session, failed, silence
from sureloop_asr.recordings import PATIENCE_SECONDS, no_speech, prepare
from sureloop_asr.session_limit import SessionLimit
from sureloop_asr.words import has_words
from sureloop_platform.http.problems import Problem
from sureloop_platform.speech import MAX_FRAME_BYTES, Heard

logger = logging.getLogger(__name__)

_WAITING_BYTES = 30 * BYTES_PER_SECOND
# A socket that is not read answers no ping, so all that is said during a first download has room.
_EARLY_BYTES = PATIENCE_SECONDS * BYTES_PER_SECOND
# What a frame costs beside its audio, so that empty ones fill the queue too.
_OVERHEAD_BYTES = 64
# Engines end a sentence on hearing silence, but a muted microphone may send nothing at all.
MUTED_SECONDS = 2.0
# Taken for samples, a browser's recording would be loud noise, and end as `no_speech`.
_CONTAINER = re.compile(rb"\x1a\x45\xdf\xa3|OggS|.{4}ftyp", re.DOTALL)


class LiveSession:
    def __init__(self, socket: WebSocket, engine: Engine, idle_seconds: float) -> None:
        self._socket = socket
        self._engine = engine
        self._idle_seconds = idle_seconds
        # None is the end.
        self._frames: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._held, self._limit = 0, _EARLY_BYTES
        self._taken = asyncio.Event()

    async def run(
        self, limit: SessionLimit, user: str, language: str | None, stopping: asyncio.Event
    ) -> None:
        try:
            with limit.take(user):
                await first_of(self._recognise(language), self._receive(), _refuse_when(stopping))
            last = Heard(type="done")
        except WebSocketDisconnect:
            return
        except Problem as refusal:
            last = Heard(type="error", code=refusal.code, text=str(refusal))
        except Exception:
            logger.exception("A live speech session failed")
            text = "Speech recognition failed. The asr service's log has the cause."
            last = Heard(type="error", code="speech_failed", text=text)
        # The session no longer counts, so a caller who reads this frame can open another at once.
        with suppress(WebSocketDisconnect):
            await self._send(last)
            with suppress(RuntimeError):
                await self._socket.close()

    async def _receive(self) -> NoReturn:
        ended, first = False, True
        while True:
            message = await self._socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            # After the end, only a disconnection matters: a microphone's last frames may trail in.
            if not ended:
                frame = _parse(message.get("bytes"), message.get("text"), first)
                ended, first = frame is None, first and not frame
                self._frames.put_nowait(frame)
                self._held += len(frame or b"") + _OVERHEAD_BYTES
            while not ended and self._held > self._limit:
                self._taken.clear()
                await self._taken.wait()

    async def _recognise(self, language: str | None) -> None:
        await prepare(self._engine, PATIENCE_SECONDS)
        async with self._engine.listen(language) as session:
            await self._send(Heard(type="ready"))
            await first_of(self._report(session), self._feed(session))

    async def _feed(self, session: Session) -> None:
        now = asyncio.get_running_loop().time
        idle_at, muted_at = now() + self._idle_seconds, None
        while True:
            try:
                async with asyncio.timeout_at(min(idle_at, muted_at or idle_at)):
                    frame = await self._frames.get()
            except TimeoutError:
                if muted_at is None or muted_at > idle_at:
                    message = f"No audio came for {self._idle_seconds:g} seconds, so the session was closed."
                    raise Problem(408, "idle", message) from None
                await session.feed(silence(1.5 * PAUSE_SECONDS))
                muted_at = None
                continue
            if frame is None:
                break
            self._held -= len(frame) + _OVERHEAD_BYTES
            self._limit = max(_WAITING_BYTES, min(self._limit, self._held))
            self._taken.set()
            if frame:
                await session.feed(frame)
                muted_at = now() + MUTED_SECONDS
            idle_at = now() + self._idle_seconds
        await session.end()
        await asyncio.Future()  # the session lasts until its last final is reported

    async def _report(self, session: Session) -> None:
        last, any_final = None, False
        async for heard in session.heard():
            if has_words(heard.text) and (heard.type == "final" or heard != last):
                await self._send(heard)
                last, any_final = heard, any_final or heard.type == "final"
            elif heard.type == "final" and last and last.type == "partial":
                # It was only noise, and the client is still showing its words.
                await self._send(Heard(type="partial"))
                last = None
        if not any_final:
            raise no_speech()

    async def _send(self, heard: Heard) -> None:
        try:
            async with asyncio.timeout(self._idle_seconds):
                await self._socket.send_text(heard.model_dump_json(exclude_none=True))
        # A caller who has stopped reading is as good as gone. RuntimeError is a send on a closed socket.
        except (TimeoutError, RuntimeError):
            raise WebSocketDisconnect from None


async def _refuse_when(stopping: asyncio.Event) -> NoReturn:
    await stopping.wait()
    raise failed("The speech service is restarting. Connect again.", passing=True)


def _parse(audio: bytes | None, text: str | None, first: bool) -> bytes | None:
    """A frame's audio, or None for the end."""
    if audio is None:
        with suppress(ValueError, RecursionError):
            frame = parse_json(text) if text and len(text) <= MAX_FRAME_BYTES else None
            if isinstance(frame, dict) and frame.get("type") == "end":
                return None
        message = 'Send audio in binary frames, and then the text frame {"type":"end"}.'
        raise Problem(422, "bad_frame", message)
    if first and _CONTAINER.match(audio):
        message = "This is WebM, Ogg or MP4, as MediaRecorder gives. Live audio is raw 16 kHz mono PCM16."
        raise Problem(422, "bad_frame", message)
    if len(audio) > MAX_FRAME_BYTES:
        message = (
            f"A frame has {len(audio)} bytes, and the limit is {MAX_FRAME_BYTES}. Send 100 ms at a time."
        )
        raise Problem(413, "frame_too_large", message)
    if len(audio) % 2:
        message = (
            f"A frame has {len(audio)} bytes, an odd number. Send whole 16-bit samples: 16 kHz mono PCM."
        )
        raise Problem(422, "odd_frame", message)
    return audio
