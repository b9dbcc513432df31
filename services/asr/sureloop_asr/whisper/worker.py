"""Starts the model's process, gives it one request at a time, and starts another if it dies."""

import asyncio
import json
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sureloop.runtime.child import Worker
from sureloop.runtime.tasks import Tasks
from sureloop_asr.engine import Status, failed
from sureloop_asr.whisper import Purpose
from sureloop_platform.speech import Sentence

logger = logging.getLogger(__name__)

# For 30 seconds of audio, on any model and machine.
_REQUEST_SECONDS = 300
_MAX_TAG_CHARS = 64


class ModelProcess:
    def __init__(self, model: str, say: Callable[[str], None]) -> None:
        self.status = Status(engine="local", state="idle")
        self._model = model
        self._say = say
        self._child: Worker | None = None
        self._starting: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()
        self._tasks = Tasks()

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    async def prepare(self) -> Worker:
        """After a failure, the next call tries again, and a download resumes."""
        if not self._child or not self._child.is_running:
            if not self._starting or self._starting.done():
                self._starting = self._tasks.spawn(self._start())
            await asyncio.wait([self._starting])
        if not self._child:
            raise failed(self.status.detail or "The speech service is restarting. Try again.", passing=True)
        return self._child

    async def transcribe(self, pcm: bytes, language: str | None, purpose: Purpose) -> list[Sentence]:
        request = {"bytes": len(pcm), "language": language and language[:_MAX_TAG_CHARS], "purpose": purpose}
        # Twice, because a process that died while idle is found out only by asking it.
        for _ in range(2):
            await self._turn.acquire()
            try:
                child = await self.prepare()
            except BaseException:
                self._turn.release()
                raise
            # It outlives a caller who leaves, or that caller's answer would go to the next one.
            exchange = self._tasks.spawn(self._exchange(child, json.dumps(request).encode() + b"\n" + pcm))
            if (answer := await asyncio.shield(exchange)) is not None:
                return [Sentence(text=text, start=start, end=end) for text, start, end in answer]
        raise failed("The speech model stopped while it was working. Try again.", passing=True)

    async def close(self) -> None:
        await self._tasks.close()
        await self._discard()

    async def _exchange(self, child: Worker, request: bytes) -> Any:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                child.stdin.write(request)
                await child.stdin.drain()
                return json.loads(await child.stdout.readline())
        except (OSError, ValueError, RuntimeError) as error:
            logger.warning("The speech model's process ended or hung: %r", error)
            await self._discard()
            return None
        finally:
            self._turn.release()

    async def _start(self) -> None:
        await self._discard()
        self.status = Status(engine="local", state="loading")
        problem = (
            "The speech model's process ended while it was starting. The machine may be short of memory."
        )
        child = None
        try:
            environment = {"HF_HUB_DISABLE_TELEMETRY": "1", **os.environ}
            child = await Worker.start("sureloop_asr.whisper.child", self._model, env=environment)
            problem = await self._follow(child, problem)
        except OSError as error:
            problem = f"The speech model's process could not start: {error}."
        finally:
            if child and child is not self._child:
                await child.close()
        if problem:
            self.status = Status(engine="local", state="unavailable", detail=problem)
            self._say(problem)

    async def _follow(self, child: Worker, if_it_dies: str) -> str:
        """Pass its progress on until it is ready, or return what went wrong."""
        announced = False
        async for line in child.stdout:
            step = json.loads(line)
            if step["stage"] == "failed":
                return str(step["message"])
            if step["stage"] == "ready":
                self._child, self.status = child, Status(engine="local", state="ready")
                if announced:
                    self._say("The speech model is ready.")
                return ""
            if step["stage"] == "downloading":
                self.status = Status(engine="local", state="downloading", progress=step["percent"])
            else:
                self.status = Status(engine="local", state="loading")
            if step["message"]:
                announced = True
                self._say(step["message"])
        return if_it_dies

    async def _discard(self) -> None:
        child, self._child = self._child, None
        if child:
            self.status = Status(engine="local", state="idle")
            with suppress(OSError):
                await child.close()
