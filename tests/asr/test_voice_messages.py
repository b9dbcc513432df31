import socket
import time
from contextlib import asynccontextmanager

import pytest

from benchmarks.speech import clips
from benchmarks.speech.service import SECRET, running
from sureloop.process import listen
from sureloop.protocol.events import Transcribe
from sureloop.protocol.topics import SPEECH, TRANSCRIPTS
from sureloop.protocol.values import Thread
from sureloop.storage import Storage
from sureloop_asr import voice_messages
from sureloop_cli.serve.migrate import migrate_platform
from sureloop_cli.serve.storage import open_storage
from sureloop_platform.settings import Settings
from tests.asr.support import until


@pytest.fixture
async def storage(tmp_path):
    database = f"sqlite:///{tmp_path}/files.db"
    await migrate_platform(database)
    with listen("127.0.0.1", 0) as listener:
        client = Storage(f"http://127.0.0.1:{listener.getsockname()[1]}", SECRET)
        async with open_storage(Settings(service_secret=SECRET), database, tmp_path / "files", listener):
            yield client
            await client.close()


class Loop:
    """Stands where the agent loop does."""

    def __init__(self, bus, storage):
        self.bus, self.storage, self.answers = bus, storage, []

    async def clip(self, clip_id, data=None, user="ann", seconds=120):
        file = await self.storage.put(data or clips.spoken("wav"), "result", user_id=user)
        thread, deadline = Thread(user_id=user, id="t"), time.time() + seconds
        return Transcribe(thread=thread, clip_id=clip_id, file=file, language="zh-CN", deadline=deadline)

    async def send(self, *commands):
        for command in commands:
            # One key, so that they arrive in this order.
            await self.bus.publish(SPEECH, "key", command)

    async def hear(self, answer):
        self.answers.append(answer)

    async def answered(self, count):
        await until(lambda: len(self.answers) >= count)
        return [(answer.clip_id, answer.error or answer.text) for answer in self.answers]


@asynccontextmanager
async def looped(storage, reachable=True, **settings):
    async with running(storage if reachable else None, **settings) as asr:
        loop = Loop(asr.bus, storage)
        unsubscribe = await asr.bus.subscribe(TRANSCRIPTS, "agent-loop", loop.hear)
        yield loop
        await unsubscribe()


async def test_a_clip_is_transcribed_once_however_often_it_is_sent(dashscope, storage):
    dashscope.hears("Once.", "Twice.")
    async with looped(storage) as loop:
        clip = await loop.clip("a")
        await loop.send(clip, clip, clip)
        assert await loop.answered(1) == [("a", "Once.")]
        await loop.send(clip)
        assert await loop.answered(2) == [("a", "Once.")] * 2
    assert loop.answers[0].thread == clip.thread
    assert [task.parameters["language_hints"] for task in dashscope.tasks] == [["zh"]]


async def test_each_failure_has_its_code(dashscope, storage):
    dashscope.refusals.append("ModelNotFound")
    async with looped(storage) as loop:
        mine = await loop.clip("failed")
        await loop.send(
            mine,
            await loop.clip("silent", clips.silence("webm")),
            await loop.clip("junk", b"junk"),
            mine.model_copy(update={"clip_id": "not theirs", "thread": Thread(user_id="bob", id="t")}),
        )
        assert dict(await loop.answered(4)) == {
            "failed": "speech_failed",
            "silent": "no_speech",
            "junk": "audio_unreadable",
            "not theirs": "audio_unreadable",
        }


async def test_a_file_that_storage_has_damaged_is_not_the_recordings_fault(dashscope, storage, tmp_path):
    async with looped(storage) as loop:
        clip = await loop.clip("a")
        [stored] = [path for path in (tmp_path / "files").rglob("*") if path.is_file()]
        stored.write_bytes(bytes(clip.file.size))
        await loop.send(clip)
        assert await loop.answered(1) == [("a", "speech_failed")]


async def test_without_storage_a_clip_fails_and_the_log_says_why(dashscope, storage, caplog):
    async with looped(storage, reachable=False) as loop:
        await loop.send(await loop.clip("a"))
        assert await loop.answered(1) == [("a", "speech_failed")]
    assert "SURELOOP_STORAGE_URL" in caplog.text


async def test_a_clip_waits_out_an_outage_of_storage(dashscope, storage, caplog):
    dashscope.hears("Late.")
    async with looped(storage) as loop:
        clip, url = await loop.clip("a"), storage.url
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            storage.url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            await loop.send(clip)
            await until(lambda: "A voice message waits" in caplog.text)
        storage.url = url
        await loop.send(clip)
        assert await loop.answered(1) == [("a", "Late.")]


async def test_work_stops_at_the_deadline(dashscope, storage):
    dashscope.hears("Too late.", "In time.")
    dashscope.endings.append("hang")
    async with looped(storage, asr_sessions=1) as loop:
        stale, timely = await loop.clip("stale", seconds=-1), await loop.clip("timely")
        await loop.send(stale, await loop.clip("slow", seconds=1.5), timely)
        assert [clip_id for clip_id, _ in await loop.answered(1)] == ["timely"]
        await until(lambda: not dashscope.open_tasks)


async def test_users_take_turns_and_a_full_queue_drops_the_rest(dashscope, storage, monkeypatch):
    monkeypatch.setattr(voice_messages, "MAX_WAITING_PER_USER", 3)
    async with looped(storage, asr_sessions=1) as loop:
        flood = [await loop.clip(f"ann {n}", b"junk") for n in range(5)]
        bobs = await loop.clip("bob", b"junk", "bob")
        await loop.send(*flood, bobs)
        await loop.answered(5)
        await loop.send(bobs)
        order = ["ann 0", "ann 1", "bob", "ann 2", "ann 3", "bob"]
        assert [clip_id for clip_id, _ in await loop.answered(6)] == order
        await loop.send(flood[4])
        assert (await loop.answered(7))[-1][0] == "ann 4"


async def test_only_recent_answers_are_remembered(dashscope, storage, monkeypatch):
    monkeypatch.setattr(voice_messages, "MAX_REMEMBERED", 1)
    dashscope.hears("One.", "Two.", "Three.")
    async with looped(storage) as loop:
        first, second = await loop.clip("a"), await loop.clip("b")
        for count, clip in enumerate([first, second, second, first], 1):
            await loop.send(clip)
            await loop.answered(count)
    assert [answer.text for answer in loop.answers] == ["One.", "Two.", "Two.", "Three."]
