import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import Any

from sureloop_asr.engine import BYTES_PER_SECOND, Engine, Session, Status, failed
from sureloop_asr.whisper.detector import Detector, load_detector
from sureloop_asr.whisper.session import WhisperSession
from sureloop_asr.whisper.utterances import LONGEST_SECONDS, WINDOW_BYTES, Utterances
from sureloop_asr.whisper.worker import ModelProcess
from sureloop_platform.speech import Sentence

DEFAULT_MODEL = "openai/whisper-base"
NEEDED_PACKAGES = ("faster_whisper", "filelock", "huggingface_hub", "numpy", "onnxruntime", "safetensors")

_NOT_INSTALLED = (
    "Speech recognition needs Sureloop's `speech` extra, which is not installed. Run "
    "`pip install -e '.[speech]'` in the checkout, or set DASHSCOPE_API_KEY, then restart Sureloop."
)
_BLOCK_BYTES = 256 * WINDOW_BYTES
# Utterances this close share a pass. A longer gap is left out, or Whisper would find words in it.
_JOINED_GAP_BYTES = 2 * BYTES_PER_SECOND


class WhisperEngine(Engine):
    default_sessions = 8

    def __init__(self, model: str | None, say: Callable[[str], None]) -> None:
        self._installed = all(map(find_spec, NEEDED_PACKAGES))
        self._worker = ModelProcess(model or DEFAULT_MODEL, say)
        self._detector: Any = None
        self._loading = asyncio.Lock()
        # Files queue here first, so that a live sentence waits for one piece of a file at most.
        self._files_turn = asyncio.Lock()

    @property
    def status(self) -> Status:
        if not self._installed:
            return Status(engine="local", state="unavailable", detail=_NOT_INSTALLED)
        return self._worker.status

    async def prepare(self) -> None:
        if not self._installed:
            raise failed(_NOT_INSTALLED, passing=True)
        await self._worker.prepare()
        async with self._loading:
            self._detector = self._detector or await asyncio.to_thread(load_detector)

    async def transcribe(self, pcm: bytes, language: str | None) -> list[Sentence]:
        sentences = []
        for start, end in await self._pieces(pcm):
            async with self._files_turn:
                heard = await self._worker.transcribe(pcm[start:end], language, "file")
            at = start / BYTES_PER_SECOND
            sentences += [
                Sentence(text=s.text, start=round(at + s.start, 2), end=round(at + s.end, 2)) for s in heard
            ]
        return sentences

    @asynccontextmanager
    async def listen(self, language: str | None) -> AsyncIterator[Session]:
        yield WhisperSession(self._worker, Detector(self._detector), language)

    async def close(self) -> None:
        await self._worker.close()

    async def _pieces(self, pcm: bytes) -> list[tuple[int, int]]:
        """The stretches that hold speech, as offsets, each short enough for one pass."""
        detector, utterances = Detector(self._detector), Utterances()
        spans: list[tuple[int, int]] = []
        whole = len(pcm) - len(pcm) % WINDOW_BYTES
        for start in range(0, whole, _BLOCK_BYTES):
            block = pcm[start : min(start + _BLOCK_BYTES, whole)]
            chances = await asyncio.to_thread(detector.chances, block)
            spans += [(utterance.offset, utterance.end) for utterance in utterances.add(block, chances)]
        if last := utterances.current():
            spans.append((last.offset, last.end))
        pieces = spans[:1]
        for start, end in spans[1:]:
            first, previous_end = pieces[-1]
            if (
                start - previous_end <= _JOINED_GAP_BYTES
                and end - first <= LONGEST_SECONDS * BYTES_PER_SECOND
            ):
                pieces[-1] = first, end
            else:
                pieces.append((start, end))
        return pieces
