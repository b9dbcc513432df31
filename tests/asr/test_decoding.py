import asyncio
import io
import os
import random
import signal
import socket
import struct
import wave

import av
import numpy as np
import pytest

from benchmarks.speech import clips
from sureloop_asr.decoding import Decoder
from sureloop_platform.http.problems import Problem
from tests.asr.support import children, until


async def refusal(data, **options):
    with pytest.raises(Problem) as caught:
        await Decoder(**options).decode(data)
    return caught.value


def likeness(pcm):
    """How closely the loudness follows the original's, at the best delay: 1 is exactly."""

    def loudness(audio):
        return np.abs(np.frombuffer(audio[: len(audio) // 320 * 320], "<i2") / 32768).reshape(-1, 160).mean(1)

    original, copy = loudness(clips.pcm())[:180], loudness(pcm)
    return max(np.corrcoef(original, copy[delay : delay + 180])[0, 1] for delay in range(10))


def wav(samples, rate):
    out = io.BytesIO()
    with wave.open(out, "wb") as file:
        file.setparams((1, 1, rate, 0, "NONE", ""))
        file.writeframes(b"\x80" * samples)
    return out.getvalue()


@pytest.mark.parametrize("format", [*clips.FORMATS, "amr"])
async def test_every_format_gives_the_same_sound(format):
    pcm = await Decoder().decode(clips.spoken(format))
    assert len(pcm) == pytest.approx(len(clips.pcm()), abs=len(clips.quiet(0.1)))
    assert likeness(pcm) > 0.9


@pytest.mark.parametrize(("order", "channels"), [("<", 8), ("<", 9), (">", 1)])
async def test_a_wav_may_be_big_endian_or_have_speech_in_any_one_channel(order, channels):
    samples = np.zeros((len(clips.pcm()) // 2, channels), f"{order}i2")
    samples[:, 3 % channels] = np.frombuffer(clips.pcm(), "<i2")
    header = struct.pack(
        f"{order}4sI8sIHHIIHH4sI",
        *(b"RIFF" if order == "<" else b"RIFX", 36 + samples.nbytes, b"WAVEfmt ", 16),
        *(1, channels, clips.RATE, clips.RATE * 2 * channels, 2 * channels, 16, b"data", samples.nbytes),
    )
    assert likeness(await Decoder().decode(header + samples.tobytes())) > 0.99


async def test_a_wav_whose_header_was_never_finished_is_read_to_its_end():
    data = bytearray(clips.spoken("wav"))
    at = data.index(b"data") + 4
    data[4:8] = data[at : at + 4] = bytes(4)
    assert await Decoder().decode(bytes(data)) == clips.pcm()


async def test_a_recording_that_was_cut_off_keeps_its_start():
    data = clips.spoken("webm")
    assert 0.5 < len(await Decoder().decode(data[: len(data) * 3 // 4])) / len(clips.pcm()) < 0.9


async def test_the_rate_and_channels_may_change_part_of_the_way_through(monkeypatch):
    monkeypatch.setitem(clips.FORMATS, "headset", ("adts", "aac", 16_000, "stereo", {}))
    pcm = await Decoder().decode(clips.spoken("aac") + clips.encode(clips.pcm(), "headset"))
    assert len(pcm) == pytest.approx(2 * len(clips.pcm()), abs=len(clips.quiet(0.25)))


@pytest.mark.parametrize(
    ("make", "code"),
    [
        pytest.param(lambda: b"", "audio_empty", id="no bytes"),
        pytest.param(lambda: wav(0, 16_000), "audio_empty", id="no samples"),
        pytest.param(lambda: random.Random(0).randbytes(20_000), "audio_unreadable", id="junk"),
        pytest.param(lambda: clips.spoken("webm")[3000:], "audio_unreadable", id="a later chunk of a webm"),
        pytest.param(lambda: clips.spoken("mp4")[:5000], "audio_unreadable", id="an mp4 without its index"),
        pytest.param(lambda: bytes(25 * 2**20 + 1), "audio_too_large", id="too large"),
    ],
)
async def test_what_is_not_a_recording_is_refused(make, code):
    assert (await refusal(make())).code == code


async def test_a_silent_film_is_refused_for_its_missing_track():
    out = io.BytesIO()
    with av.open(out, "w", "mp4") as film:
        stream = film.add_stream("mpeg4", 10, width=16, height=16)
        film.mux(stream.encode(av.VideoFrame(16, 16)) + stream.encode(None))
    assert "no sound track" in str(await refusal(out.getvalue()))


async def test_the_length_is_counted_and_not_read_from_the_header(monkeypatch):
    assert len(await Decoder().decode(wav(600 * 1000, 1000))) == len(clips.quiet(600))
    monkeypatch.setitem(clips.FORMATS, "long", ("flac", "flac", 16_000, "mono", {}))
    data = bytearray(clips.encode(clips.quiet(602), "long"))
    data[22:26] = (16_000).to_bytes(4)  # the total of samples, in STREAMINFO
    with av.open(io.BytesIO(data)) as container:
        assert container.duration == av.time_base
    refused = await refusal(bytes(data))
    assert (refused.status, refused.code) == (413, "audio_too_long")


async def test_a_playlist_opens_no_file_and_no_url(tmp_path, monkeypatch):
    (tmp_path / "private.wav").write_bytes(clips.spoken("wav"))
    monkeypatch.chdir(tmp_path)
    script = b"ffconcat version 1.0\nfile private.wav\n"
    with av.open(io.BytesIO(script)) as unguarded:
        assert next(unguarded.decode(audio=0)).samples
    assert (await refusal(script)).code == "audio_unreadable"
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.aac"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{url}\n#EXT-X-ENDLIST\n"
        assert (await refusal(playlist.encode())).code == "audio_unreadable"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("ended_by", "code"), [(signal.SIGSEGV, "audio_unreadable"), (signal.SIGKILL, "speech_failed")]
)
async def test_a_decoder_that_dies_loses_only_its_recording_which_is_blamed_only_for_a_crash(ended_by, code):
    decoder = Decoder(processes=1)
    first, second = (asyncio.create_task(decoder.decode(clips.spoken("wav"))) for _ in range(2))
    # It is found before the event loop has had the turns that it needs to send the recording.
    while not (found := children("sureloop_asr.decoder_child")):  # noqa: ASYNC110
        await asyncio.sleep(0)
    os.kill(found[0], ended_by)
    with pytest.raises(Problem, match="decoder") as raised:
        await first
    assert raised.value.code == code
    assert await second == clips.pcm()


async def test_a_decoder_that_takes_too_long_is_ended():
    assert "took more than 0.001 seconds" in str(await refusal(clips.spoken("wav"), seconds=0.001))
    await until(lambda: not children("sureloop_asr.decoder_child"))
