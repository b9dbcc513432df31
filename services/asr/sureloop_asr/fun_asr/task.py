"""One recognition task. The SDK blocks, so one thread sends and another receives.

This uses the SDK's `Client`. Its older `Recognition` class does both on one thread, and so holds results
back whenever the audio pauses.
"""

import asyncio
import socket
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sureloop_asr.engine import BYTES_PER_SECOND, PAUSE_SECONDS, Session, silence
from sureloop_asr.fun_asr.failures import explain
from sureloop_asr.fun_asr.resampling import Resampler
from sureloop_platform.speech import SAMPLE_RATE, Heard

# DashScope fails a task that gets no frame for 23 seconds.
KEEP_ALIVE_SECONDS = 5.0
ANSWER_SECONDS = 20.0
_FRAME_BYTES = 12_800
_WAITING_RESULTS = 64


@dataclass(frozen=True, slots=True)
class Result:
    text: str
    final: bool
    start: float
    end: float


class Task(Session):
    def __init__(self, recognize: Callable[..., Any], rate: int, language: str | None) -> None:
        parameters: dict[str, Any] = {"heartbeat": True, "max_sentence_silence": round(PAUSE_SECONDS * 1000)}
        if language:
            parameters["language_hints"] = [language]
        self._recognition = recognize(
            format="pcm", sample_rate=rate, parameters=parameters, connector=self._connect
        )
        self._rate = rate
        self._resampler: Resampler | None = None
        self._loop = asyncio.get_running_loop()
        self._sender = ThreadPoolExecutor(1, "dashscope-send")
        self._socket: Any = None
        # None is the end.
        self._results: asyncio.Queue[Result | Exception | None] = asyncio.Queue()
        self._room = threading.Semaphore(_WAITING_RESULTS)
        self._keeping_alive: asyncio.Task[None] | None = None
        self._sending = 0
        self._sent_seconds = 0.0
        # When DashScope will have got through the audio so far, at the speed of speech.
        self._caught_up_at = self._sent_at = self._loop.time()
        self._overdue: asyncio.TimerHandle | None = None
        self._ended = self._closed = self._is_recording = False

    async def start(self) -> None:
        try:
            await self._loop.run_in_executor(self._sender, self._start)
        except Exception as error:
            raise explain(error) from error
        self._keeping_alive = asyncio.create_task(self._keep_alive())

    async def feed(self, pcm: bytes) -> None:
        for start in range(0, len(pcm), _FRAME_BYTES):
            frame = pcm[start : start + _FRAME_BYTES]
            seconds = len(frame) / BYTES_PER_SECOND
            self._sent_seconds += seconds
            self._caught_up_at = max(self._caught_up_at, self._loop.time()) + seconds
            self._sending += 1
            await self._send(self._write, frame)
            self._sending -= 1
            self._sent_at = self._loop.time()

    async def send_recording(self, pcm: bytes) -> None:
        self._is_recording = True
        await self.feed(pcm)
        await self.end()

    async def end(self) -> None:
        self._ended = True
        await self._send(self._finish)
        due = max(self._caught_up_at, self._loop.time()) + ANSWER_SECONDS
        self._overdue = self._loop.call_at(due, self._results.put_nowait, TimeoutError())

    async def heard(self) -> AsyncIterator[Heard]:
        async for result in self.results():
            yield Heard(type="final" if result.final else "partial", text=result.text)

    async def results(self) -> AsyncIterator[Result]:
        unfinished = None
        while isinstance(result := await self._results.get(), Result):
            self._room.release()
            unfinished = None if result.final else result
            yield result
        if result is not None and getattr(result, "code", None) != "NO_VALID_AUDIO_ERROR":
            raise explain(result) from result
        if not self._ended:
            raise explain(EOFError("it ended the task early"))
        if unfinished:
            yield Result(unfinished.text, True, unfinished.start, unfinished.end)

    def close(self) -> None:
        self._closed = True
        for pending in (self._keeping_alive, self._overdue):
            if pending:
                pending.cancel()
        self._room.release()
        # The SDK's `close` would wait for the receiver, which waits for DashScope. This wakes both threads.
        if connection := self._socket and self._socket.sock:
            with suppress(OSError):
                # Not the TLS socket's own method, which stops encrypting while the sender may still write.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self._sender.shutdown(wait=False, cancel_futures=True)

    async def _send(self, call: Callable[..., None], *arguments: bytes) -> None:
        # A recording fills the socket's buffers with minutes of audio, and they make room only in bulk.
        backlog = max(0, self._caught_up_at - self._loop.time()) if self._is_recording else 0
        try:
            async with asyncio.timeout(backlog + ANSWER_SECONDS):
                await self._loop.run_in_executor(self._sender, call, *arguments)
        except Exception as error:
            # The receiver usually knows the cause, such as a `task-failed`, so it gets to report first.
            await asyncio.sleep(0.5)
            self._results.put_nowait(error)
            await asyncio.Future()

    async def _keep_alive(self) -> None:
        while not self._ended:
            if (wait := self._sent_at + KEEP_ALIVE_SECONDS - self._loop.time()) > 0:
                await asyncio.sleep(wait)
            elif self._sending:  # audio is being held up, and silence must not land inside a word
                await asyncio.sleep(KEEP_ALIVE_SECONDS)
            else:
                await self.feed(silence(0.1))

    def _connect(self, url: str, headers: dict[str, str]) -> Any:
        import websocket

        # A redirect would take the key along. Text is validated anyway when it is decoded, and far faster.
        self._socket = websocket.create_connection(
            url, ANSWER_SECONDS, header=headers, redirect_limit=0, skip_utf8_validation=True
        )
        if self._closed:
            self._socket.shutdown()
        return self._socket

    def _start(self) -> None:
        if self._rate != SAMPLE_RATE:
            self._resampler = Resampler(self._rate)
        self._recognition.start()
        # DashScope may have nothing to say for as long as the user has not.
        self._socket.settimeout(None)
        threading.Thread(target=self._receive, name="dashscope-receive", daemon=True).start()

    def _write(self, pcm: bytes | None) -> None:
        if frame := self._resampler.convert(pcm) if self._resampler else pcm:
            self._recognition.send_audio_frame(frame)

    def _finish(self) -> None:
        self._write(None)
        self._recognition.stop()

    def _receive(self) -> None:
        outcome = None
        try:
            for result in self._recognition.results():
                if sentence := result.get_sentence():
                    self._room.acquire()
                    if self._closed:
                        break
                    self._loop.call_soon_threadsafe(self._results.put_nowait, self._parse(sentence))
        except Exception as error:
            outcome = error
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._results.put_nowait, outcome)
        self._recognition.close()

    def _parse(self, sentence: dict[str, Any]) -> Result:
        begin, end = sentence.get("begin_time") or 0, sentence.get("end_time")
        return Result(
            text=(sentence.get("text") or "").strip(),
            # The SDK's `is_sentence_end` looks only at `end_time`, which a partial may have too.
            final=bool(sentence.get("sentence_end", end is not None)),
            start=begin / 1000,
            end=round(self._sent_seconds, 3) if end is None else end / 1000,
        )
