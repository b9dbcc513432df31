"""One sentence, recorded in every format.

`book_a_meeting.flac` was synthesised with Piper's en_US-ljspeech-medium voice, which was trained on the
public-domain LJ Speech data set, by Keith Ito and Linda Johnson. PyAV cannot write AMR, so
`book_a_meeting.amr` is the same clip, encoded by SoX.
"""

import io
import wave
from functools import cache
from pathlib import Path

import av

WORDS = "book a meeting tomorrow at three"
RATE = 16_000

# name: container, codec, sample rate, layout, container options
FORMATS = {
    "webm": ("webm", "libopus", 48_000, "mono", {"live": "1"}),  # as Chrome records: no length, no index
    "ogg": ("ogg", "libopus", 48_000, "stereo", {}),
    "mp4": ("mp4", "aac", 44_100, "mono", {}),
    "fragmented-mp4": ("mp4", "aac", 48_000, "stereo", {"movflags": "empty_moov", "frag_duration": "500000"}),
    "aac": ("adts", "aac", 44_100, "mono", {}),
    "mp3": ("mp3", "libmp3lame", 44_100, "stereo", {}),
    "flac": ("flac", "flac", 22_050, "mono", {}),
    "wav": ("wav", "pcm_s16le", RATE, "mono", {}),
    "wav-8-bit": ("wav", "pcm_u8", 8_000, "mono", {}),
    "wav-24-bit": ("wav", "pcm_s24le", 96_000, "stereo", {}),
    "wav-float": ("wav", "pcm_f32le", 44_100, "5.1", {}),
    "wav-mu-law": ("wav", "pcm_mulaw", 8_000, "mono", {}),
    "aiff": ("aiff", "pcm_s16be", 44_100, "mono", {}),
    "caf": ("caf", "alac", 44_100, "mono", {}),
}


@cache
def pcm():
    """The sentence as 16 kHz mono PCM16: about two seconds, with next to no silence round it."""
    with av.open(Path(__file__).with_name("book_a_meeting.flac")) as container:
        return b"".join(bytes(frame.planes[0])[: 2 * frame.samples] for frame in container.decode(audio=0))


def quiet(seconds):
    return bytes(2 * round(seconds * RATE))


def frames(audio, size=3200):
    """As a microphone sends it: 100 ms at a time."""
    return [audio[start : start + size] for start in range(0, len(audio), size)]


@cache
def spoken(format):
    if format == "amr":
        return Path(__file__).with_name("book_a_meeting.amr").read_bytes()
    return encode(pcm(), format)


@cache
def silence(format, seconds=2):
    return encode(quiet(seconds), format)


def encode(audio, format):
    container_name, codec, rate, layout, options = FORMATS[format]
    out = io.BytesIO()
    with av.open(out, "w", container_name, container_options=options) as container:
        stream = container.add_stream(codec, rate, layout=layout)
        for index, second in enumerate(frames(audio, 2 * RATE)):
            frame = av.AudioFrame("s16", "mono", len(second) // 2, align=1)
            frame.planes[0].update(second)
            frame.sample_rate, frame.pts = RATE, index * RATE
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return out.getvalue()


def wav(audio):
    """Quicker than `encode`, for long ones."""
    with wave.open(out := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(audio)
    return out.getvalue()


def plain(text):
    """A transcript as `WORDS` would spell it."""
    words = "".join(c if c.isalnum() else " " for c in text.lower()).split()
    return " ".join("three" if word == "3" else word for word in words)
