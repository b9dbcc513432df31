"""What the service needs of a speech engine. All audio here is 16 kHz mono PCM16."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Literal

from sureloop.protocol.record import Record
from sureloop_platform.http.problems import Problem
from sureloop_platform.speech import SAMPLE_RATE, Heard, Sentence

BYTES_PER_SECOND = 2 * SAMPLE_RATE
# A pause this long ends a sentence.
PAUSE_SECONDS = 0.8


class Status(Record):
    engine: Literal["dashscope", "local"]
    state: Literal["idle", "downloading", "loading", "ready", "unavailable"]
    # Percent, while downloading.
    progress: int | None = None
    detail: str | None = None


class Session(ABC):
    """Live recognition. One task feeds it while another reads `heard`."""

    @abstractmethod
    async def feed(self, pcm: bytes) -> None:
        """Waits while the engine is behind."""

    @abstractmethod
    async def end(self) -> None: ...

    @abstractmethod
    def heard(self) -> AsyncIterator[Heard]:
        """Partials and finals, up to the last one after `end`. They may be empty."""


class Engine(ABC):
    """Failures are raised as `Problem`."""

    default_sessions: int

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @abstractmethod
    async def prepare(self) -> None:
        """Call it before each use. The first call may wait for a download, which outlives the call."""

    @abstractmethod
    async def transcribe(self, pcm: bytes, language: str | None) -> list[Sentence]: ...

    @abstractmethod
    def listen(self, language: str | None) -> AbstractAsyncContextManager[Session]: ...

    @abstractmethod
    async def close(self) -> None: ...


def failed(message: str, *, passing: bool = False) -> Problem:
    """`passing` says that the same request may well succeed a little later."""
    return Problem(503 if passing else 502, "speech_failed", message)


def silence(seconds: float) -> bytes:
    return bytes(2 * round(seconds * SAMPLE_RATE))
