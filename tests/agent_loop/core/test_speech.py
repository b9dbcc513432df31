from sureloop.protocol.events import CancelRun, Transcribed, UserMessage
from sureloop.protocol.values import Audio, FileRef
from sureloop_agent_loop.core.admission import MAX_QUEUE
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import THREAD, Table

FILE = FileRef(id="file_" + "0" * 24, mime_type="audio/webm", size=6000, sha256="", bucket="", path="")


def speak(table, *texts, **fields):
    said = [
        UserMessage(id=f"v{len(table.log)}{n}", text=text, audio=Audio(file=FILE))
        for n, text in enumerate(texts or [""])
    ]
    table.request(messages=tuple(said), **fields)
    return table.owed()


def hear(table, clip, text="", error=None):
    return table.take(Transcribed(thread=THREAD, clip_id=clip.clip_id, text=text, error=error, at=0))


def words(table):
    return [message["content"] for message in table.prompt().messages if message["role"] == "user"]


def test_a_turn_waits_for_its_transcript_with_its_clock_stopped():
    table = Table(limits={"seconds": 10})
    [clip] = speak(table)
    assert (table.wait(100), table.due_in, table.owed()) == ([], 3, [clip])
    hear(table, clip, "Hello")
    assert hear(table, clip, "A repeat") == []
    assert (words(table), table.state.tainted) == (["Hello"], False)
    assert table.wait(9) == []
    table.wait(2)
    assert table.ending == "deadline_exceeded"


def test_a_transcript_that_never_comes_ends_the_run_and_asking_again_tries_again():
    table = Table()
    [clip] = speak(table)
    table.change(in_outage_grace=True)
    assert table.wait(1000) == []
    table.change(in_outage_grace=False)
    table.wait(1)
    assert (table.ending, hear(table, clip, "Late"), table.of(e.AttemptStarted)) == ("speech_failed", [], [])

    table.request(repeats=table.of(e.UserSaid)[0].message_id)
    [again] = table.owed()
    assert again.clip_id != clip.clip_id
    hear(table, again, "Hello")
    table.reply("Hi.")
    table.request(repeats=table.of(e.UserSaid)[0].message_id)
    assert (table.owed(), words(table)[0][-5:]) == ([], "Hello")


def test_silence_ends_a_run_only_if_there_is_nothing_else_to_answer():
    table = Table()
    for clip in speak(table, "", ""):
        hear(table, clip, " ")
    assert (table.ending, table.of(e.AttemptStarted)) == ("no_speech", [])
    [clip] = speak(table, "Typed too")
    hear(table, clip, error="no_speech")
    assert words(table)[-1].startswith("Typed too")


def test_a_queued_voice_message_waits_its_turn_and_can_be_cancelled():
    table = Table()
    table.say()
    assert speak(table, run_id="voice") == []
    table.reply("First.")
    [clip] = table.owed()
    table.take(CancelRun(thread=THREAD, run_id="voice"))
    assert (table.ending, table.due_in, hear(table, clip, "Late")) == ("cancelled", None, [])


def test_a_message_that_interrupts_loses_no_voice_message():
    table = Table(on_busy="interrupt")
    [first] = speak(table)
    speak(table)
    table.say("Typed")
    hear(table, first, "One")
    [second] = table.owed()
    hear(table, second, "Two")
    assert [ended.status for ended in table.of(e.RunEnded)] == ["cancelled"] * 2
    assert len(table.of(e.AttemptStarted)) == 1
    assert "\n".join(words(table)).split() == ["One", "Two", "Typed"]


def test_voice_messages_that_interrupt_each_other_do_not_pile_up():
    table = Table(on_busy="interrupt")
    for _ in range(MAX_QUEUE + 2):
        speak(table)
    assert len(table.state.queue) <= MAX_QUEUE


def test_the_model_is_not_told_that_a_cancelled_recording_was_silent():
    table = Table()
    speak(table, run_id="voice")
    table.take(CancelRun(thread=THREAD, run_id="voice"))
    table.say()
    assert words(table)[0].startswith("[A voice message with no transcript]")


def test_speaking_over_a_run_stops_only_what_is_harmless_to_stop():
    def stopped_by_speech(*calls):
        table = Table()
        table.say(run_id="run")
        if calls:
            table.reply("", *calls)
        return bool(table.take(CancelRun(thread=THREAD, run_id="run", gently=True)))

    assert stopped_by_speech()
    assert stopped_by_speech("look")
    assert not stopped_by_speech("save")
    assert not stopped_by_speech("pay")
    assert not stopped_by_speech("look", "pay")
