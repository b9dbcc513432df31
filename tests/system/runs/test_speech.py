"""Speech, through the real local engine."""

import json

import pytest

from benchmarks.speech.clips import WORDS, pcm, plain, silence, spoken
from sureloop.testing import Call
from tests.harness.client import approve
from tests.harness.sites import HTTP
from tests.harness.voice import audio_part, listening

BOOK = Call("create_calendar_event", {"title": "Meeting", "start_at": "tomorrow at 3pm"})


@pytest.mark.parametrize("format", ["webm", "mp4"])
def test_a_voice_message_books_a_meeting(model, open_chat, format):
    chat = open_chat("assistant")
    model.add(BOOK, "Booked.")
    asking = chat.say([audio_part(spoken(format), f"audio/{format}")])

    heard = model.requests[0].last_user_text
    assert plain(heard) == WORDS
    kinds = [event["type"] for event in asking.events]
    shown = asking.events[kinds.index("MESSAGES_SNAPSHOT")]["messages"]
    assert kinds.index("MESSAGES_SNAPSHOT") < kinds.index("TOOL_CALL_START")
    assert shown[0]["content"][0] == {"type": "text", "text": heard}

    [card] = chat.resume(approve(asking.interrupts[0])).results
    assert json.loads(card)["data"]["startAt"].endswith("T15:00:00Z")
    said = chat.history()["messages"][0]
    _, audio = said["content"]
    played = HTTP.get(audio["source"]["value"])
    assert (audio["type"], said["metadata"]["transcript"]) == ("audio", heard)
    assert (played.content, played.headers["content-type"]) == (spoken(format), f"audio/{format}")
    steps = [step["type"] for run in chat.get("timeline")["runs"] for step in run["steps"]]
    assert steps.count("speech") == 1
    assert chat.request("GET", "/v1/threads").json()["threads"][0]["title"] == heard


def test_silence_and_damaged_audio_call_no_model(model, chat):
    for audio, code in ((silence("webm"), "no_speech"), (b"not audio" * 100, "audio_unreadable")):
        run = chat.say([audio_part(audio)])
        assert (run.outcome, run.text) == (code, run.events[-1]["message"])
    assert model.requests == []


def test_a_file_and_a_live_stream_are_transcribed(chat):
    answer = chat.request("POST", "/v1/transcriptions", files={"file": ("a.ogg", spoken("ogg"))}).json()
    assert [plain(answer["text"]), *(plain(s["text"]) for s in answer["sentences"])] == [WORDS] * 2

    with listening(chat) as socket:
        socket.speak(pcm(), pause=0)
        socket.send(type="end")
        assert plain(socket.until("done")[-2]["text"]) == WORDS
