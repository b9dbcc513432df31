"""Getting the model. tests/cli/local_model has the download's own tests, such as two processes at once."""

import re
import threading

import pytest

from benchmarks.speech import clips
from benchmarks.speech.service import running
from sureloop_asr.whisper import engine
from tests.asr.support import children, rest, speak, until
from tests.cli.local_model.hub import WEIGHTS, Hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        yield hub
        hub.flowing.set()
        hub.shutdown()


async def test_a_download_starts_on_first_use_shows_its_progress_and_resumes(hub, tmp_path, monkeypatch):
    hub.flowing.clear()
    async with running() as asr:
        assert (await asr.post(clips.silence("wav")))[1]["code"] == "no_speech"
        assert not children("sureloop_asr.whisper.child")
        waiting = await asr.connect()
        await until(lambda: re.search(r": (4[5-9]|50)%", " ".join(asr.said)))
        assert "openai/whisper-base (2 MB, once)" in asr.said[0]
        assert await asr.status() == {
            "engine": "local",
            "state": "downloading",
            "progress": pytest.approx(47, abs=3),
        }
        monkeypatch.setattr("sureloop_asr.live.PATIENCE_SECONDS", 0.01)
        [error] = await rest(await asr.connect())
        assert re.search(r"still downloading \((4[5-9]|50)% done\)", error["text"])
        await speak(waiting, clips.quiet(60))
        await waiting.close()
        assert waiting.close_code == 1000  # which shows that the socket is still being read
    assert not children("sureloop_asr.whisper.child")

    hub.flowing.set()
    async with running() as asr:
        status, problem = await asr.post(clips.spoken("wav"))
        assert hub.weights_asked_from[1] > 0.4 * len(WEIGHTS)
        # The stand-in's files are made up.
        assert (status, problem["code"]) == (503, "speech_failed")
        assert "not a Whisper model" in problem["detail"]
        assert await asr.status() == {"engine": "local", "state": "unavailable", "detail": problem["detail"]}
    assert not list((tmp_path / "sureloop" / "models").glob("*.ct2"))


async def test_a_folder_without_a_model_is_named(hub, tmp_path):
    async with running(asr_model=str(tmp_path)) as asr:
        [error] = await rest(await asr.connect())
    assert f"SURELOOP_ASR_MODEL is {tmp_path}" in error["text"]
    assert hub.requests == 0


async def test_without_the_extra_it_starts_and_says_what_to_install(monkeypatch):
    monkeypatch.setattr(engine, "NEEDED_PACKAGES", ("a_package_that_is_not_installed",))
    async with running() as asr:
        assert (await asr.status())["state"] == "unavailable"
        [error] = await rest(await asr.connect())
    assert error["code"] == "speech_failed"
    assert "pip install -e '.[speech]'" in error["text"]
