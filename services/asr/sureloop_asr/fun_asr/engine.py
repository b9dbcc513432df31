import asyncio
import random
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any, TypeVar

from sureloop.runtime.tasks import first_of
from sureloop_asr.engine import Engine, Status
from sureloop_asr.fun_asr.endpoint import endpoint
from sureloop_asr.fun_asr.task import ANSWER_SECONDS, Task
from sureloop_asr.words import language_of
from sureloop_platform.http.problems import Problem
from sureloop_platform.speech import SAMPLE_RATE, Sentence

T = TypeVar("T")

DEFAULT_MODEL = "fun-asr-realtime"
# The hints that every version of the model takes. It detects any other language that it knows.
_LANGUAGES = ("zh", "en", "ja")
# An account may start 20 tasks a second, so a burst needs a second or so to clear.
RETRY_SECONDS = (0.4, 1.2)


class DashScopeEngine(Engine):
    default_sessions = 100

    def __init__(self, key: str, model: str | None, base_url: str | None) -> None:
        self._key = key
        self._model = model or DEFAULT_MODEL
        self._url = endpoint(base_url)
        self._loading = asyncio.Lock()
        self._client: Any = None

    @property
    def status(self) -> Status:
        state = "ready" if self._client else "loading" if self._loading.locked() else "idle"
        return Status.model_validate({"engine": "dashscope", "state": state})

    async def prepare(self) -> None:
        async with self._loading:
            self._client = self._client or await asyncio.to_thread(self._load)

    async def transcribe(self, pcm: bytes, language: str | None) -> list[Sentence]:
        async def send(task: Task) -> list[Sentence]:
            await task.send_recording(pcm)
            return await asyncio.Future[list[Sentence]]()  # only `collect` ends the race

        async def collect(task: Task) -> list[Sentence]:
            return [Sentence(text=r.text, start=r.start, end=r.end) async for r in task.results() if r.final]

        async def attempt() -> list[Sentence]:
            with closing(await self._start(language)) as task:
                return await first_of(collect(task), send(task))

        return await _retrying(attempt)

    @asynccontextmanager
    async def listen(self, language: str | None) -> AsyncIterator[Task]:
        with closing(await _retrying(partial(self._start, language))) as task:
            yield task

    async def close(self) -> None:
        if self._client:
            self._client.close()

    async def _start(self, language: str | None) -> Task:
        recognize = partial(
            self._client.audio.asr.recognize, model=self._model, ws_url=self._url, timeout=ANSWER_SECONDS
        )
        if "8k" in self._model.split("-"):
            # The models for telephone audio take only that rate, and only Chinese.
            task = Task(recognize, 8000, None)
        else:
            hint = language_of(language)
            task = Task(recognize, SAMPLE_RATE, hint if hint in _LANGUAGES else None)
        try:
            await task.start()
        except BaseException:
            task.close()
            raise
        return task

    def _load(self) -> Any:
        import dashscope

        warnings.filterwarnings("ignore", "dashscope 2.0 audio API is a preview", FutureWarning)
        # That one is about the SDK's default host, which goes unused.
        warnings.filterwarnings("ignore", "no workspace configured", UserWarning)
        client = dashscope.Client(api_key=self._key)
        _ = client.audio.asr  # imported on first use, which must not be on the event loop
        return client


async def _retrying(attempt: Callable[[], Awaitable[T]]) -> T:
    for seconds in RETRY_SECONDS:
        try:
            return await attempt()
        except Problem as refusal:
            if refusal.status != 503:
                raise
        await asyncio.sleep(seconds * random.uniform(1, 2))
    return await attempt()
