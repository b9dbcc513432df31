"""Live recognition from a model that takes only whole clips: it hears the utterance so far, repeatedly."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator

from sureloop_asr.engine import BYTES_PER_SECOND, Session
from sureloop_asr.whisper import Purpose
from sureloop_asr.whisper.detector import Detector
from sureloop_asr.whisper.utterances import WINDOW_BYTES, Utterance, Utterances
from sureloop_asr.whisper.worker import ModelProcess
from sureloop_asr.words import join
from sureloop_platform.speech import Heard

# A pass costs about the same however short the clip, so a partial waits for this much more audio.
_PARTIAL_BYTES = BYTES_PER_SECOND
_WAITING_UTTERANCES = 2


class WhisperSession(Session):
    def __init__(self, worker: ModelProcess, detector: Detector, language: str | None) -> None:
        self._worker = worker
        self._detector = detector
        self._language = language
        self._utterances = Utterances()
        self._remainder = b""
        self._finished: deque[Utterance] = deque()
        self._news, self._room = asyncio.Event(), asyncio.Event()
        self._ended = False

    async def feed(self, pcm: bytes) -> None:
        while len(self._finished) >= _WAITING_UTTERANCES:
            self._room.clear()
            await self._room.wait()
        pcm = self._remainder + pcm
        whole = len(pcm) - len(pcm) % WINDOW_BYTES
        self._remainder = pcm[whole:]
        if whole:
            chances = await asyncio.to_thread(self._detector.chances, pcm[:whole])
            self._finished += self._utterances.add(pcm, chances)
            self._news.set()

    async def end(self) -> None:
        if last := self._utterances.current():
            self._finished.append(last)
        self._ended = True
        self._news.set()

    async def heard(self) -> AsyncIterator[Heard]:
        # The end of what the last partial covered, and the last utterance to be heard with care.
        drafted, settled, text = 0, None, ""
        while self._finished or not self._ended:
            if self._finished:
                utterance = self._finished.popleft()
                self._room.set()
                if utterance != settled:
                    text = await self._text(utterance, "sentence")
                yield Heard(type="final", text=text)
                continue
            # Partials get only the time that finals and files leave.
            current = None if self._worker.busy else self._utterances.current()
            if current and self._utterances.pausing and current != settled:
                # If the pause lasts, this is the final, and it has had a head start.
                drafted, settled, text = current.end, current, await self._text(current, "sentence")
                yield Heard(type="partial", text=text)
            elif current and current.end - max(drafted, current.offset) >= _PARTIAL_BYTES:
                drafted = current.end
                yield Heard(type="partial", text=await self._text(current, "draft"))
            else:
                self._news.clear()
                await self._news.wait()

    async def _text(self, utterance: Utterance, purpose: Purpose) -> str:
        sentences = await self._worker.transcribe(utterance.pcm, self._language, purpose)
        return join(sentence.text for sentence in sentences)
