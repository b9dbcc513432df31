"""The real SDK against a stand-in that speaks the documented protocol, and once against DashScope."""

import asyncio
import os
import threading
import time

import numpy as np
import pytest

from benchmarks.speech import clips
from benchmarks.speech.service import running
from benchmarks.speech.stand_in import KEY
from sureloop_asr.fun_asr.endpoint import endpoint
from sureloop_asr.fun_asr.engine import DashScopeEngine
from tests.asr.support import END, rest, speak, texts, until, up_to

SOUND = clips.pcm()[:16_000]


async def test_a_session_follows_the_protocol(asr, dashscope):
    dashscope.hears("Book a meeting.", "Tomorrow at three.")
    live = await asr.open(language="en-GB")
    audio = SOUND + clips.quiet(2) + SOUND
    await speak(live, audio, size=64 * 1024)
    await live.send_json(END)
    frames = await rest(live)
    assert texts(frames, "final") == ["Book a meeting.", "Tomorrow at three."]
    assert frames[0] == {"type": "partial", "text": "Book"}
    assert frames[-1]["type"] == "done"
    [task] = dashscope.tasks
    assert task.request["header"] | {"task_id": ""} == {
        "action": "run-task",
        "task_id": "",
        "streaming": "duplex",
    }
    assert task.request["payload"] == {
        "task_group": "audio",
        "task": "asr",
        "function": "recognition",
        "model": "fun-asr-realtime",
        "input": {},
        "parameters": {
            "format": "pcm",
            "sample_rate": 16000,
            "heartbeat": True,
            "max_sentence_silence": 800,
            "language_hints": ["en"],
        },
    }
    assert task.audio == audio
    assert max(task.frame_sizes) <= 16 * 1024
    assert task.finished
    await until(lambda: task.closed)


@pytest.mark.parametrize(
    ("tag", "hints"), [("zh-Hans-CN", ["zh"]), ("JA_jp", ["ja"]), ("tlh", None), ("", None)]
)
async def test_only_a_known_language_is_hinted(asr, dashscope, tag, hints):
    await asr.open(language=tag)
    assert dashscope.tasks[0].parameters.get("language_hints") == hints


async def test_results_come_while_no_audio_does_and_only_those_with_new_words(asr, dashscope):
    live = await asr.open()
    [task] = dashscope.tasks
    task.heartbeat()
    task.partial("", sentence_begin=True)
    task.partial("。")
    task.final(" ")
    task.send("result-generated", {"output": {}})
    task.partial("明天")
    task.partial("明天")
    task.partial("明天三点", end_time=900)
    task.final("明天三点开会。")
    task.final("明天三点开会。")
    assert [await live.receive_json() for _ in range(4)] == [
        {"type": "partial", "text": "明天"},
        {"type": "partial", "text": "明天三点"},
        {"type": "final", "text": "明天三点开会。"},
        {"type": "final", "text": "明天三点开会。"},
    ]


async def test_a_sentence_left_open_at_the_end_becomes_final(asr, dashscope):
    live = await asr.open()
    await speak(live, SOUND)
    dashscope.tasks[0].partial("Half a")
    await live.send_json(END)
    assert texts(await up_to(live, "done"), "final") == ["Half a"]


async def test_a_long_pause_is_bridged_with_silence(asr, dashscope, monkeypatch):
    monkeypatch.setattr("sureloop_asr.fun_asr.task.KEEP_ALIVE_SECONDS", 0.02)
    dashscope.hears("Still here.")
    live = await asr.open()
    [task] = dashscope.tasks
    await until(lambda: len(task.frame_sizes) >= 10)
    assert not any(task.audio)
    await speak(live, SOUND)
    await live.send_json(END)
    assert texts(await up_to(live, "done"), "final") == ["Still here."]


async def test_a_quiet_upstream_is_no_timeout(asr, dashscope, monkeypatch):
    await asr.open("warm-up")
    monkeypatch.setattr("sureloop_asr.fun_asr.task.KEEP_ALIVE_SECONDS", 0.1)
    monkeypatch.setattr("sureloop_asr.fun_asr.task.ANSWER_SECONDS", 1)
    monkeypatch.setattr("sureloop_asr.fun_asr.engine.ANSWER_SECONDS", 1)
    live = await asr.open()
    await until(lambda: len(dashscope.tasks[-1].frame_sizes) >= 13)
    dashscope.tasks[-1].final("At last.")
    assert await live.receive_json() == {"type": "final", "text": "At last."}


async def test_a_file_gives_timed_sentences(asr, dashscope):
    dashscope.hears("明天三点开会。", "In room two.", "Thanks.")
    audio = clips.quiet(1.6).join([clips.pcm()[:25_600]] * 3)
    assert await asr.post(clips.encode(audio, "wav"), language="zh-CN") == (
        200,
        {
            "text": "明天三点开会。In room two. Thanks.",
            "sentences": [
                {"text": "明天三点开会。", "start": 0, "end": 0.8},
                {"text": "In room two.", "start": 2.4, "end": 3.2},
                {"text": "Thanks.", "start": 4.8, "end": 5.6},
            ],
        },
    )
    assert dashscope.tasks[0].audio == audio


async def test_a_telephone_model_gets_the_same_sound_at_8_khz(dashscope):
    def tone(hertz, rate):
        return (8000 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)).astype("<i2")

    # Dropping every other sample would turn the tone of 7 kHz into one of 1 kHz.
    audio = (tone(440, 16_000) + tone(7000, 16_000)).tobytes()
    dashscope.hears("喂。", "你好。")
    async with running(asr_model="fun-asr-flash-8k-realtime") as asr:
        _, transcript = await asr.post(clips.encode(audio, "wav"), language="en")
        live = await asr.open()
        await speak(live, audio[:2])
        await speak(live, audio[2:], size=1002)
        await live.send_json(END)
        assert texts(await up_to(live, "done"), "final") == ["你好。"]
    assert transcript["sentences"] == [{"text": "喂。", "start": 0, "end": 1}]
    for task in dashscope.tasks:
        assert (task.parameters["sample_rate"], task.parameters.get("language_hints")) == (8000, None)
        assert all(task.frame_sizes)
        difference = np.frombuffer(task.audio, "<i2") - tone(440, 8000)
        assert np.abs(difference[50:-50]).max() < 80


async def test_an_upstream_that_never_finishes_is_given_up(asr, dashscope, monkeypatch, caplog):
    dashscope.endings.append("hang")
    live = await asr.open()
    monkeypatch.setattr("sureloop_asr.fun_asr.task.ANSWER_SECONDS", 0.2)
    await speak(live, SOUND[:320])
    await live.send_json(END)
    [error] = await rest(live)
    assert "Try again" in error["text"]
    assert "did not answer in time" in caplog.text
    await until(lambda: not dashscope.open_tasks)


async def test_a_long_file_waits_for_an_upstream_that_is_working_through_it(dashscope, monkeypatch):
    monkeypatch.setattr("sureloop_asr.fun_asr.task.ANSWER_SECONDS", 0.2)
    # Meanwhile the socket's buffers fill, with far more than a second of audio.
    dashscope.on_frame = lambda task: len(task.frame_sizes) == 1 and time.sleep(1)
    dashscope.hears("Long.")
    engine = DashScopeEngine(KEY, None, dashscope.url)
    await engine.prepare()
    [sentence] = await engine.transcribe(SOUND + clips.quiet(300), None)
    await engine.close()
    assert (sentence.text, len(dashscope.tasks)) == ("Long.", 1)


async def test_an_upstream_that_stops_reading_holds_the_caller_back_and_is_given_up(
    asr, dashscope, monkeypatch, caplog
):
    reading, sent = threading.Event(), 0
    dashscope.on_frame = lambda _: reading.wait()
    live = await asr.open()
    monkeypatch.setattr("sureloop_asr.fun_asr.task.ANSWER_SECONDS", 0.5)

    async def flood():
        nonlocal sent
        while sent < 256 * 2**20:
            await live.send_bytes(bytes(2**16))
            sent += 2**16

    flooding = asyncio.create_task(flood())
    try:
        assert (await live.receive_json())["code"] == "speech_failed"
        assert "did not answer in time" in caplog.text
        # Nearly all of it is in the system's socket buffers.
        assert sent < 128 * 2**20
    finally:
        reading.set()
        flooding.cancel()
        await asyncio.gather(flooding, return_exceptions=True)


async def test_a_caller_that_vanishes_frees_the_task_and_its_threads(asr, dashscope):
    live = await asr.open()
    await speak(live, SOUND)
    live._conn.transport.abort()
    await until(lambda: not dashscope.open_tasks)
    await until(lambda: not any(thread.name.startswith("dashscope") for thread in threading.enumerate()))


@pytest.mark.parametrize(
    ("base_url", "chat_url", "host"),
    [
        (None, "", "wss://dashscope.aliyuncs.com"),
        (None, "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "wss://dashscope-intl.aliyuncs.com"),
        (None, "https://proxy.example/v1", "wss://dashscope.aliyuncs.com"),
        ("https://w.cn-beijing.maas.aliyuncs.com/", "", "wss://w.cn-beijing.maas.aliyuncs.com"),
        ("https://host.example/compatible-mode/v1", "https://dashscope.aliyuncs.com", "wss://host.example"),
        ("wss://host.example/api-ws/v1/inference/", "", "wss://host.example"),
        ("http://host.example:8080/speech", "", "ws://host.example:8080/speech"),
    ],
)
def test_the_regional_host_is_found(base_url, chat_url, host, monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_BASE", chat_url)
    assert endpoint(base_url) == f"{host}/api-ws/v1/inference"


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("LIVE_DASHSCOPE_API_KEY_ASIDE"), reason="DASHSCOPE_API_KEY is not set")
async def test_dashscope_itself_hears_a_file_and_a_stream(monkeypatch):
    for name in ("DASHSCOPE_API_KEY", "DASHSCOPE_API_BASE", "SURELOOP_ASR_BASE_URL"):
        monkeypatch.setenv(name, os.environ.get(f"LIVE_{name}_ASIDE", ""))
    async with running(asr_engine="dashscope") as asr:
        status, transcript = await asr.post(clips.spoken("webm"), language="en")
        assert status == 200, transcript
        live = await asr.open(language="en")
        await speak(live, clips.pcm() + clips.quiet(1))
        await live.send_json(END)
        frames = await up_to(live, "done")
    assert "meeting tomorrow" in clips.plain(transcript["text"])
    assert "meeting tomorrow" in clips.plain(" ".join(texts(frames, "final")))
