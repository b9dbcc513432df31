"""From a recording to PCM. Each has a process of its own, so a crash loses only that recording."""

import asyncio
import logging
import signal

from sureloop.runtime.child import Worker
from sureloop_asr.decoder_child import Verdict
from sureloop_asr.engine import failed
from sureloop_platform.http.problems import Problem
from sureloop_platform.speech import MAX_AUDIO_BYTES, MAX_AUDIO_SECONDS, SAMPLE_RATE

logger = logging.getLogger(__name__)

# Encoders pad, so a recording of exactly the limit decodes to a little more.
_PADDING_SECONDS = 0.5


def too_large() -> Problem:
    return Problem(
        413,
        "audio_too_large",
        f"The audio is larger than {MAX_AUDIO_BYTES >> 20} MiB. Send it in parts, or as Opus, AAC or MP3.",
    )


class Decoder:
    """`seconds` limits one recording, not counting its wait for one of the `processes`."""

    def __init__(self, processes: int = 2, seconds: float = 60) -> None:
        self._slots = asyncio.Semaphore(processes)
        self._seconds = seconds

    async def decode(self, data: bytes) -> bytes:
        if not data:
            raise Problem(422, "audio_empty", "The audio is empty: it has no bytes. Record it again.")
        if len(data) > MAX_AUDIO_BYTES:
            raise too_large()
        async with self._slots:
            verdict, pcm = await self._run(data)
        match verdict:
            case Verdict.DECODED if pcm:
                return pcm
            case Verdict.DECODED:
                raise Problem(422, "audio_empty", "The recording is 0 seconds long. Record it again.")
            case Verdict.TOO_LONG:
                message = f"The audio is longer than {MAX_AUDIO_SECONDS // 60} minutes. Send it in parts."
                raise Problem(413, "audio_too_long", message)
            case Verdict.NO_TRACK:
                raise _unreadable("it has no sound track")
            case Verdict.UNREADABLE:
                raise _unreadable("it is damaged, or is not audio")
            case _ if verdict < 0:
                logger.warning("An audio decoder was ended by signal %d", -verdict)
                # These come from outside, as when the machine is short of memory or is shutting down.
                if -verdict in (signal.SIGKILL, signal.SIGTERM):
                    raise failed("The audio decoder was interrupted. Try again shortly.", passing=True)
                raise _unreadable("the decoder stopped while reading it")
            case _:
                raise failed("The audio decoder failed. The asr service's log has the cause.")

    async def _run(self, data: bytes) -> tuple[int, bytes]:
        try:
            child = await Worker.start(
                "sureloop_asr.decoder_child", SAMPLE_RATE, MAX_AUDIO_SECONDS + _PADDING_SECONDS
            )
        except OSError as error:
            logger.error("An audio decoder did not start: %r", error)
            raise failed("The audio decoder could not start. Try again shortly.", passing=True) from error
        try:
            async with asyncio.timeout(self._seconds):
                pcm, _ = await child.communicate(data)
                return await child.wait(), pcm
        except TimeoutError:
            raise _unreadable(f"decoding took more than {self._seconds:g} seconds") from None
        finally:
            await child.close()


def _unreadable(why: str) -> Problem:
    return Problem(
        422,
        "audio_unreadable",
        f"The audio cannot be read: {why}. Send a whole WebM, Ogg, MP4, MP3, FLAC, AMR or WAV file.",
    )
