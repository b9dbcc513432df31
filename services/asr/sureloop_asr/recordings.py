"""From a whole recording to its transcript."""

import array
import asyncio

from sureloop_asr.decoding import Decoder
from sureloop_asr.engine import BYTES_PER_SECOND, Engine, failed
from sureloop_asr.words import has_words, join
from sureloop_platform.http.problems import Problem
from sureloop_platform.speech import Transcript

# How long a caller who holds a connection waits for the engine's first start.
PATIENCE_SECONDS = 240
# About -66 dBFS: a muted microphone, after a lossy codec.
_SILENT_PEAK = 16


def no_speech() -> Problem:
    return Problem(422, "no_speech", "No speech was heard. Check the microphone, and try again.")


async def prepare(engine: Engine, patience: float | None) -> None:
    try:
        async with asyncio.timeout(patience):
            await engine.prepare()
    except TimeoutError:
        progress = engine.status.progress
        doing = "loading" if progress is None else f"downloading ({progress}% done)"
        raise failed(
            f"The speech model is still {doing}. Try again in a few minutes.", passing=True
        ) from None


class Recordings:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._decoder = Decoder()

    async def transcribe(self, data: bytes, language: str | None, patience: float | None) -> Transcript:
        pcm = await self._decoder.decode(data)
        # Plain silence is worth neither a download nor a bill.
        if await asyncio.to_thread(_is_silent, pcm):
            raise no_speech()
        await prepare(self._engine, patience)
        sentences = tuple(s for s in await self._engine.transcribe(pcm, language) if has_words(s.text))
        if not sentences:
            raise no_speech()
        return Transcript(text=join(sentence.text for sentence in sentences), sentences=sentences)


def _is_silent(pcm: bytes) -> bool:
    # A second at a time, so that the event loop gets its turns at the interpreter.
    for start in range(0, len(pcm), BYTES_PER_SECOND):
        samples = array.array("h", pcm[start : start + BYTES_PER_SECOND])
        if max(samples) > _SILENT_PEAK or min(samples) < -_SILENT_PEAK:
            return False
    return True
