"""What the asr service and its callers agree on."""

from typing import Literal

from sureloop.protocol.record import Record
from sureloop.protocol.values import CleanText

MAX_AUDIO_BYTES = 25 * 1024 * 1024
MAX_AUDIO_SECONDS = 600
# Live audio is mono PCM16 at this rate.
SAMPLE_RATE = 16_000
MAX_FRAME_BYTES = 64 * 1024


class Sentence(Record):
    text: CleanText
    # Seconds from the start of the audio.
    start: float
    end: float


class Transcript(Record):
    text: CleanText
    sentences: tuple[Sentence, ...]


class Heard(Record):
    """A frame from a live session. A partial replaces the one before it; a final ends its sentence."""

    type: Literal["ready", "partial", "final", "error", "done"]
    text: CleanText = ""
    # Set for an error, after which the socket closes.
    code: str | None = None
