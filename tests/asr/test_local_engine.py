"""The real Whisper model, downloaded into the user's cache unless it is there already."""

import asyncio
import os
import signal

import numpy as np
import pytest
import pytest_asyncio

from benchmarks.speech import clips
from benchmarks.speech.service import running
from tests.asr.support import END, children, rest, speak, texts, up_to
from tests.harness.needs import unobtainable

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def local():
    async with running(asr_idle_seconds=170) as asr:
        while (first := await (live := await asr.connect()).receive_json())["type"] != "ready":
            if "could not be downloaded" in first["text"]:
                unobtainable("openai/whisper-base", first["text"])
            assert "still downloading" in first["text"]
        await live.close()
        yield asr


def noises():
    """Two seconds each of hiss, rumble, mains hum, a beep, a chord and typing."""
    random, t = np.random.default_rng(0), np.arange(2 * clips.RATE) / clips.RATE
    hiss = random.normal(0, 0.1, len(t))
    sounds = [
        hiss,
        np.convolve(hiss, np.ones(60) / 8, "same"),
        0.3 * np.sign(np.sin(2 * np.pi * 50 * t)),
        0.5 * np.sin(2 * np.pi * 1000 * t) * (t % 0.5 < 0.25),
        sum(0.2 * np.sin(2 * np.pi * pitch * t) for pitch in (220, 277, 330)),
        4 * hiss * np.exp(-200 * (t % 0.17)),
    ]
    return (np.clip(np.concatenate(sounds), -1, 1) * 32767).astype("<i2").tobytes()


async def test_a_file_is_heard_with_its_times_and_nothing_in_its_gaps(local):
    audio = clips.quiet(1) + clips.pcm() + clips.quiet(20) + noises() + clips.pcm()
    status, transcript = await local.post(clips.encode(audio, "webm"), language="en-US")
    assert status == 200, transcript
    assert clips.plain(transcript["text"]) == f"{clips.WORDS} {clips.WORDS}"
    times = [time for sentence in transcript["sentences"] for time in (sentence["start"], sentence["end"])]
    assert times == pytest.approx([1, 3, 35, 37], abs=0.7)
    assert await local.status() == {"engine": "local", "state": "ready"}


async def test_a_wrong_or_unknown_language_gives_way_to_the_one_that_is_spoken(local):
    for tag in ("zh-CN", "yue-HK"):
        assert clips.plain((await local.post(clips.spoken("mp4"), language=tag))[1]["text"]) == clips.WORDS


async def test_noise_gives_no_words(local):
    assert (await local.post(clips.encode(noises(), "wav")))[1]["code"] == "no_speech"
    live = await local.open()
    await speak(live, noises() + clips.quiet(1))
    await live.send_json(END)
    assert [frame.get("code") for frame in await rest(live)] == ["no_speech"]


async def test_partials_come_while_speaking_and_a_final_at_each_pause(local):
    live = await local.open(language="en")
    start = len(clips.quiet(1.5))
    await live.send_bytes(clips.pcm()[:start])
    partial = await live.receive_json()
    assert partial["type"] == "partial"
    assert clips.plain(partial["text"]).startswith("book a meeting")
    await live.send_bytes(clips.pcm()[start:] + clips.quiet(0.5))
    assert clips.plain((await live.receive_json())["text"]) == clips.WORDS
    await speak(live, clips.quiet(0.5), size=1002)
    final = await live.receive_json()
    assert (final["type"], clips.plain(final["text"])) == ("final", clips.WORDS)
    await live.send_json(END)
    assert [frame["type"] for frame in await rest(live)] == ["done"]


async def test_a_model_that_dies_is_started_again_and_its_work_is_not_lost(local):
    live = await local.open(language="en")
    [model] = children("sureloop_asr.whisper.child")
    os.kill(model, signal.SIGSTOP)
    await live.send_bytes(clips.pcm()[:64_000])
    await live.send_json(END)
    # By the time another request has been decoded, the first is in the model's hands.
    assert (await local.post(b"junk"))[0] == 422
    os.kill(model, signal.SIGKILL)
    assert "book a meeting" in clips.plain(texts(await up_to(live, "done"), "final")[0])
    assert await asyncio.to_thread(children, "sureloop_asr.whisper.child") != [model]
