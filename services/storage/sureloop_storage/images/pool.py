"""A few decoder processes. Each holds one upload at a time, so losing one loses only that upload."""

import asyncio
import contextlib
import logging
from dataclasses import replace

from sureloop.runtime.child import Worker
from sureloop_storage.images import wire
from sureloop_storage.images.formats import format_of
from sureloop_storage.images.outcomes import Image, ImageRefused

log = logging.getLogger(__name__)


class _NotTaken(Exception):
    """The worker failed before it started on the upload, so the upload is not to blame."""


class ImagePool:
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
        """The whole image without its metadata. Like the next two, it raises ImageRefused."""
        [image] = await self._run(wire.CLEAN, data)
        return replace(image, data=image.data or data)

    async def inspect(self, data: bytes) -> Image:
        """The image byte for byte, once it is known that a model can be shown it."""
        [image] = await self._run(wire.INSPECT, data)
        return replace(image, data=data)

    async def show(self, data: bytes) -> list[Image]:
        """The pictures that a model should get."""
        return await self._run(wire.SHOW, data)

    async def _run(self, job: bytes, data: bytes) -> list[Image]:
        format_of(data)  # these refusals need no worker, so they never queue
        async with self._slots:
            while self._idle:
                with contextlib.suppress(_NotTaken):
                    return await self._decode(self._idle.pop(), job + data)
            try:
                return await self._decode(await self._start(), job + data)
            except (_NotTaken, OSError) as error:
                log.error("An image decoder did not start: %r", error.__cause__ or error)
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
        worker = await Worker.start("sureloop_storage.images.worker", self._max_pixels, self._memory_bytes)
        self._workers.append(worker)
        if self._closed:
            worker.kill()
        return worker

    async def _decode(self, worker: Worker, data: bytes) -> list[Image]:
        try:
            outcome = await self._exchange(worker, data)
        except BaseException:
            # Cancellation too: the answer that is on its way must not reach the next caller.
            await self._discard(worker)
            raise
        self._idle.append(worker)
        if isinstance(outcome, ImageRefused):
            raise outcome
        return outcome

    async def _exchange(self, worker: Worker, data: bytes) -> list[Image] | ImageRefused:
        try:
            async with asyncio.timeout(self._seconds):
                worker.stdin.write(wire.LENGTH.pack(len(data)) + data)
                await worker.stdin.drain()
                await worker.stdout.readexactly(len(wire.TAKEN))
        except (OSError, EOFError) as error:
            raise _NotTaken from error
        try:
            async with asyncio.timeout(self._seconds):
                (length,) = wire.LENGTH.unpack(await worker.stdout.readexactly(wire.LENGTH.size))
                if length > wire.MAX_ANSWER_BYTES:
                    raise ValueError("The decoder's answer is too long.")
                return wire.unpack(await worker.stdout.readexactly(length))
        except TimeoutError as error:
            log.warning("Image decoder %d passed its limit of %g s", worker.pid, self._seconds)
            raise self._failure(f"took more than {self._seconds:g} seconds on this image") from error
        except (OSError, EOFError, ValueError) as error:
            log.warning("Image decoder %d ended or broke while it held an upload", worker.pid)
            raise self._failure("stopped while reading this image") from error

    async def _discard(self, worker: Worker) -> None:
        self._workers.remove(worker)
        await worker.close()

    def _failure(self, what: str) -> ImageRefused:
        if self._closed:
            return ImageRefused("decoder_failed", "The service is shutting down. Send the image again.")
        return ImageRefused("decoder_failed", f"The image decoder {what}. Try again, or send a smaller copy.")
