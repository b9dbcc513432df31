"""A few decoder processes. Each holds one upload at a time, so losing one loses only that upload."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from sureloop.runtime.child import Worker
from sureloop_storage.decoders import wire
from sureloop_storage.documents.formats import Format, Text
from sureloop_storage.images.formats import format_of
from sureloop_storage.images.outcomes import Image
from sureloop_storage.refusals import Refused

log = logging.getLogger(__name__)
T = TypeVar("T")


class _NotTaken(Exception):
    """The worker failed before it started on the upload, so the upload is not to blame."""


class Decoders:
    """No picture for a model has more than `max_pixels`. Workers start when they are first needed.

    `seconds` limits one upload, not counting its wait in the queue. `memory_bytes` limits one worker's
    address space, and its default fits 100 megapixels in every accepted format.
    """

    def __init__(
        self, max_pixels: int, *, workers: int = 2, seconds: float = 30, memory_bytes: int = 3 * 2**30
    ) -> None:
        if max_pixels < 100:
            raise ValueError(f"max_pixels is {max_pixels}, but models need 10×10 pixels. Use 100 or more.")
        self._max_pixels = max_pixels
        self._size = workers
        self._seconds = seconds
        self._memory_bytes = memory_bytes
        self._slots = asyncio.Semaphore(workers)
        self._closing = asyncio.Lock()
        self._closed = False
        self._workers: list[Worker] = []
        self._idle: list[Worker] = []

    @property
    def pids(self) -> list[int]:
        """The live workers, oldest first."""
        return [worker.pid for worker in self._workers if worker.is_running]

    async def normalise(self, data: bytes) -> Image:
        """The whole image without its metadata. Like the other jobs, it raises Refused."""
        [image] = await self._on_image(wire.CLEAN, data)
        return replace(image, data=image.data or data)

    async def inspect(self, data: bytes) -> Image:
        """The image byte for byte, once it is known that a model can be shown it."""
        [image] = await self._on_image(wire.INSPECT, data)
        return replace(image, data=data)

    async def show(self, data: bytes) -> list[Image]:
        """The pictures that a model should get."""
        return await self._on_image(wire.SHOW, data)

    async def read(self, data: bytes, format: Format) -> Text:
        return await self._run(wire.request([wire.READ, format], data), wire.text_in)

    async def draw(self, pdf: bytes, pages: Sequence[int]) -> list[Image]:
        """A picture of each of these pages."""
        return await self._run(wire.request([wire.DRAW, *pages], pdf), wire.images_in)

    async def _on_image(self, job: str, data: bytes) -> list[Image]:
        format_of(data)  # these refusals need no worker, so they never queue
        return await self._run(wire.request([job], data), wire.images_in)

    async def _run(self, request: bytes, unpack: Callable[[bytes], T]) -> T:
        async with self._slots:
            while self._idle:
                with contextlib.suppress(_NotTaken):
                    return await self._decode(self._idle.pop(), request, unpack)
            try:
                return await self._decode(await self._start(), request, unpack)
            except (_NotTaken, OSError) as error:
                log.error("A decoder did not start: %r", error.__cause__ or error)
                raise self._failure("could not start") from error

    async def close(self) -> None:
        """End every worker. Uploads that are running or queued are refused."""
        self._closed = True
        for worker in self._workers:
            worker.kill()
        # Once every slot is ours, each caller has cleared away the worker that it held.
        async with self._closing, contextlib.AsyncExitStack() as held:
            for _ in range(self._size):
                await held.enter_async_context(self._slots)
            while self._idle:
                await self._discard(self._idle.pop())

    async def _start(self) -> Worker:
        if self._closed:
            raise self._failure("is shutting down")
        worker = await Worker.start("sureloop_storage.decoders.worker", self._max_pixels, self._memory_bytes)
        self._workers.append(worker)
        if self._closed:
            worker.kill()
        return worker

    async def _decode(self, worker: Worker, request: bytes, unpack: Callable[[bytes], T]) -> T:
        try:
            outcome = await self._exchange(worker, request, unpack)
        except BaseException:
            # Cancellation too: the answer that is on its way must not reach the next caller.
            await self._discard(worker)
            raise
        self._idle.append(worker)
        if isinstance(outcome, Refused):
            raise outcome
        return outcome

    async def _exchange(self, worker: Worker, request: bytes, unpack: Callable[[bytes], T]) -> T | Refused:
        try:
            async with asyncio.timeout(self._seconds):
                worker.stdin.write(wire.LENGTH.pack(len(request)) + request)
                await worker.stdin.drain()
                await worker.stdout.readexactly(len(wire.TAKEN))
        except (OSError, EOFError) as error:
            raise _NotTaken from error
        try:
            async with asyncio.timeout(self._seconds):
                (length,) = wire.LENGTH.unpack(await worker.stdout.readexactly(wire.LENGTH.size))
                if length > wire.MAX_ANSWER_BYTES:
                    raise ValueError("The decoder's answer is too long.")
                answer = await worker.stdout.readexactly(length)
                return wire.refusal_in(answer) or unpack(answer)
        except TimeoutError as error:
            log.warning("Decoder %d passed its limit of %g s", worker.pid, self._seconds)
            raise self._failure(f"took more than {self._seconds:g} seconds on this file") from error
        except (OSError, EOFError, ValueError) as error:
            log.warning("Decoder %d ended or broke while it held an upload", worker.pid)
            raise self._failure("stopped while reading this file") from error

    async def _discard(self, worker: Worker) -> None:
        self._workers.remove(worker)
        await worker.close()

    def _failure(self, what: str) -> Refused:
        if self._closed:
            return Refused("decoder_failed", "The service is shutting down. Send the file again.")
        return Refused("decoder_failed", f"The decoder {what}. Try again, or send a smaller copy.")
