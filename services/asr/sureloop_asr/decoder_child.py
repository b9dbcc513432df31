"""The decoder process: one recording on stdin, its PCM on stdout, and the verdict as the exit status."""

import contextlib
import io
import sys
from collections.abc import Iterator
from enum import IntEnum
from itertools import groupby
from typing import TYPE_CHECKING, BinaryIO, cast

from sureloop_platform.child_startup import confine, take_stdout

if TYPE_CHECKING:
    import av

# No playlist or script, such as HLS or concat: those name other files and URLs to open.
_CONTAINERS = "aac,aiff,amr,caf,flac,matroska,mov,mp3,ogg,w64,wav"
_MEMORY_BYTES = 2 * 2**30
# A glitch costs a packet or two. With more lost than this, the words would be guesses.
_DAMAGED_SHARE = 0.1


class Verdict(IntEnum):
    DECODED = 0
    UNREADABLE = 10
    NO_TRACK = 11
    TOO_LONG = 12


def main(rate: int, max_seconds: float) -> Verdict:
    confine(_MEMORY_BYTES)
    import av

    with take_stdout() as out:
        try:
            return _decode(sys.stdin.buffer.read(), out, rate, max_seconds)
        except (av.FFmpegError, ValueError, OSError, MemoryError):
            return Verdict.UNREADABLE


def _decode(data: bytes, out: BinaryIO, rate: int, max_seconds: float) -> Verdict:
    import av

    options = {"format_whitelist": _CONTAINERS, "protocol_whitelist": "none"}
    with av.open(io.BytesIO(data), "r", container_options=options, metadata_errors="ignore") as container:
        if not container.streams.audio:
            return Verdict.NO_TRACK
        samples = 0
        # The length is counted, never read from a header: browsers write none, and it may be false.
        for frame in _resampled(_frames(container, big_endian=data.startswith(b"RIFX")), rate):
            samples += frame.samples
            if samples > max_seconds * rate:
                return Verdict.TOO_LONG
            out.write(memoryview(frame.planes[0])[: 2 * frame.samples])
    return Verdict.DECODED


def _frames(container: "av.container.InputContainer", big_endian: bool) -> Iterator["av.AudioFrame"]:
    import av

    stream = container.streams.audio[0]
    codec = stream.codec_context
    if codec is None:
        raise ValueError("an unknown codec")
    # FFmpeg reads a big-endian WAV's header, but then takes its samples for little-endian.
    if big_endian and codec.name.endswith("le"):
        codec = cast("av.AudioCodecContext", av.CodecContext.create(codec.name[:-2] + "be", "r"))
        codec.sample_rate, codec.layout = stream.sample_rate, stream.layout
    good = bad = 0
    try:
        for packet in container.demux(stream):
            try:
                yield from codec.decode(packet)
                good += packet.size > 0
            except av.FFmpegError:
                bad += 1
    except av.FFmpegError:
        bad += 1  # a recording that was cut off keeps what came before the cut
    if bad > good * _DAMAGED_SHARE:
        raise ValueError("too many damaged packets")


def _resampled(frames: Iterator["av.AudioFrame"], rate: int) -> Iterator["av.AudioFrame"]:
    # The shape changes part of the way through when, say, a headset connects.
    for _, alike in groupby(frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)):
        graph = None
        for frame in alike:
            graph = graph or _mixer(frame, rate)
            frame.pts = None
            yield from _through(graph, frame)
        assert graph
        yield from _through(graph, None)


def _mixer(like: "av.AudioFrame", rate: int) -> "av.filter.Graph":
    import av.filter

    # Equal weights. A surround downmix would drop the fourth channel as bass, and handles eight at most.
    channels = "+".join(f"c{index}" for index in range(like.layout.nb_channels))
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add(
            "abuffer",
            sample_rate=str(like.sample_rate),
            sample_fmt=like.format.name,
            channel_layout=like.layout.name,
        ),
        graph.add("pan", f"mono|c0<{channels}"),
        graph.add("aformat", sample_fmts="s16", sample_rates=str(rate)),
        graph.add("abuffersink"),
    ).configure()
    return graph


def _through(graph: "av.filter.Graph", frame: "av.AudioFrame | None") -> Iterator["av.AudioFrame"]:
    graph.push(frame)
    with contextlib.suppress(BlockingIOError, EOFError):
        while True:
            yield cast("av.AudioFrame", graph.pull())


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), float(sys.argv[2])))
