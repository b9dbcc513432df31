"""What holds whatever the engine."""

import asyncio
import subprocess
import sys

import aiohttp
import pytest

from benchmarks.speech import clips
from benchmarks.speech.service import running
from sureloop.runtime.errors import SetupError
from sureloop_asr.session_limit import MAX_FILES, SessionLimit
from sureloop_platform.http.problems import Problem
from tests.asr.support import END, rest, speak, texts, until, up_to

SOUND = clips.pcm()[:16_000]


def test_importing_the_service_loads_no_engine():
    heavy = "{'av', 'ctranslate2', 'dashscope', 'faster_whisper', 'huggingface_hub', 'numpy', 'onnxruntime'}"
    code = f"import sys, sureloop_asr.service; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_a_key_chooses_dashscope_unless_local_is_asked_for(monkeypatch):
    async def chosen(**settings):
        async with running(**settings) as asr:
            return await asr.status()

    assert await chosen() == {"engine": "local", "state": "idle"}
    with pytest.raises(SetupError, match="DASHSCOPE_API_KEY"):
        await chosen(asr_engine="dashscope")
    monkeypatch.setenv("DASHSCOPE_API_KEY", "sk-unused")
    assert await chosen() == {"engine": "dashscope", "state": "idle"}
    assert await chosen(asr_engine="local") == {"engine": "local", "state": "idle"}


async def test_only_the_health_checks_need_no_secret(asr):
    async with aiohttp.ClientSession(asr.url, headers={"Authorization": "Bearer wrong"}) as stranger:
        paths = ("/healthz", "/readyz", "/v1/status")
        assert [(await stranger.get(path)).status for path in paths] == [200, 200, 401]
        refused = await stranger.post("/v1/transcriptions?user=ann", data=b"x")
        assert (refused.status, refused.content_type) == (401, "application/problem+json")
        with pytest.raises(aiohttp.WSServerHandshakeError) as caught:
            await stranger.ws_connect("/v1/stream?user=ann")
        assert caught.value.status == 401


@pytest.mark.parametrize(
    ("make", "status", "code"),
    [
        (lambda: b"", 422, "audio_empty"),
        (lambda: b"not audio", 422, "audio_unreadable"),
        (lambda: clips.silence("mp4"), 422, "no_speech"),
        (lambda: bytes(25 * 2**20 + 1), 413, "audio_too_large"),
    ],
)
async def test_a_useless_file_never_reaches_the_engine(asr, dashscope, make, status, code):
    answered, problem = await asr.post(make())
    assert (answered, problem["code"]) == (status, code)
    assert dashscope.handshakes == 0


async def test_an_upload_of_unstated_length_is_limited_too(asr):
    async def chunks():
        for _ in range(26):
            yield bytes(2**20)

    async with asr.http.post("/v1/transcriptions?user=ann", data=chunks()) as response:
        assert (await response.json())["code"] == "audio_too_large"


async def test_sound_without_words_is_no_speech(asr):
    assert (await asr.post(clips.spoken("wav")))[1]["code"] == "no_speech"
    for audio in (SOUND, b""):
        live = await asr.open()
        await speak(live, audio)
        await live.send_json(END)
        assert [frame["code"] for frame in await rest(live)] == ["no_speech"]


async def test_a_bad_frame_ends_the_session_with_its_cause(asr, dashscope):
    for frame, code in [
        (bytes(3201), "odd_frame"),
        (bytes(64 * 1024 + 2), "frame_too_large"),
        *((clips.spoken(format)[:1000], "bad_frame") for format in ("webm", "ogg", "fragmented-mp4")),
        ("end", "bad_frame"),
        ('["end"]', "bad_frame"),
        ('{"type":"start"}', "bad_frame"),
        ("[" * 50_000, "bad_frame"),
    ]:
        live = await asr.open()
        await (live.send_bytes(frame) if isinstance(frame, bytes) else live.send_str(frame))
        [error] = await rest(live)
        assert (error["type"], error["code"]) == ("error", code)
    await until(lambda: not dashscope.open_tasks)


async def test_an_idle_session_is_closed(dashscope):
    async with running(asr_idle_seconds=0.1) as asr:
        [error] = await rest(await asr.open())
        assert error["code"] == "idle"
        await until(lambda: not dashscope.open_tasks)


async def test_a_microphone_that_stops_sending_ends_its_sentence(asr, dashscope, monkeypatch):
    monkeypatch.setattr("sureloop_asr.live.MUTED_SECONDS", 0.05)
    dashscope.hears("Over.")
    live = await asr.open()
    await live.send_bytes(SOUND)
    assert texts(await up_to(live, "final"), "final") == ["Over."]


async def test_audio_before_ready_is_kept_and_audio_after_the_end_is_not(asr, dashscope):
    dashscope.hears("Early.")
    live = await asr.connect()
    await speak(live, clips.pcm())
    await live.send_json(END)
    await live.send_bytes(SOUND)
    assert texts(await up_to(live, "done"), "final") == ["Early."]
    assert dashscope.tasks[0].audio == clips.pcm()


async def test_a_conversation_may_outlast_the_limit_on_files(asr, dashscope):
    dashscope.hears("Eleven minutes on.")
    live = await asr.open()
    await speak(live, clips.quiet(660) + SOUND, size=64_000)
    await live.send_json(END)
    assert texts(await up_to(live, "done"), "final") == ["Eleven minutes on."]


async def test_sessions_are_capped_for_a_user_and_for_the_replica(dashscope):
    async with running(asr_sessions=3, asr_sessions_per_user=2) as asr:
        first, _ = await asr.open("ann"), await asr.open("ann")
        assert [frame["code"] for frame in await rest(await asr.connect("ann"))] == ["too_many_sessions"]
        assert (await asr.post(b"x", "ann"))[0] == 429
        await asr.open("bob")
        assert [frame["code"] for frame in await rest(await asr.connect("cy"))] == ["speech_busy"]
        assert (await asr.post(b"x", "cy"))[0] == 503
        await first.send_json(END)
        await up_to(first, "error")
        await asr.open("ann")
        assert len(dashscope.tasks) == 4


def test_files_have_a_lower_cap_than_live_sessions():
    limit = SessionLimit(total=100, per_user=100)
    held = [limit.take("ann", file=True) for _ in range(MAX_FILES)]
    for session in held:
        session.__enter__()
    with limit.take("ann"), pytest.raises(Problem, match="busy"), limit.take("bob", file=True):
        pass


async def test_a_caller_that_stops_waiting_for_a_file_frees_the_engine(asr, dashscope):
    dashscope.endings.append("hang")
    posting = asyncio.create_task(asr.post(clips.spoken("wav")))
    await until(lambda: dashscope.tasks and not dashscope.endings)
    posting.cancel()
    await until(lambda: not dashscope.open_tasks)
    assert len(dashscope.tasks) == 1


async def test_a_shutdown_is_announced(dashscope):
    async with aiohttp.ClientSession() as http:
        async with running() as asr:
            live = await http.ws_connect(f"{asr.url}/v1/stream?user=ann", headers=asr.http.headers)
            await up_to(live, "ready")
            reading = asyncio.create_task(rest(live))
        [error] = await reading
    assert error["code"] == "speech_failed"
    assert "restarting" in error["text"]
