import socket as sockets
from contextlib import closing
from http.client import HTTPConnection

import pytest

from benchmarks.speech.clips import pcm, quiet, silence, spoken, wav
from tests.harness.sites import HTTP, token
from tests.harness.voice import audio_part, bare_socket, listening
from tests.harness.waiting import until

MIB = 1024 * 1024


def transcribe(chat, data, **fields):
    return chat.request("POST", "/v1/transcriptions", files={"file": ("a", data)}, data=fields)


@pytest.mark.parametrize(
    ("start", "code"),
    [
        ({"token": None}, "missing_token"),
        ({"token": "forged"}, "invalid_token"),
        ({"type": "end"}, "bad_frame"),
        ({"type": "hello"}, "bad_frame"),
        ({"language": "not a tag"}, "invalid_input"),
        ({"agent": "probe"}, "invalid_input"),
        ({"agent": "nobody", "threadId": "t"}, "unknown_agent"),
        ({"agent": "members", "threadId": "t"}, "missing_scope"),
    ],
)
def test_a_bad_opening_frame_opens_no_session(chat, ears, start, code):
    before = ears.handshakes
    with bare_socket(chat.site) as socket:
        socket.send(**{"type": "start", "token": token(chat.user)} | start)
        assert socket.error()["code"] == code
    assert ears.handshakes == before


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (b"odd", "odd_frame"),
        (bytes(100_000), "frame_too_large"),
        ("{", "bad_frame"),
        ('{"type": "resume", "resume": [{"interruptId": "a", "status": "cancelled"}]}', "bad_frame"),
        ('{"type": "end"}', "no_speech"),
    ],
    ids=range(5),
)
def test_a_bad_frame_gets_a_clear_error(chat, frame, code):
    with listening(chat) as socket:
        socket.connection.send(frame)
        assert socket.error()["code"] == code


def test_a_user_has_few_sessions_and_one_that_vanishes_is_freed(chat, ears):
    until(lambda: not ears.open_tasks)
    with listening(chat) as first, listening(chat):
        with bare_socket(chat.site) as third:
            third.send(type="start", token=token(chat.user))
            assert third.error()["code"] == "too_many_sessions"
            assert third.connection.close_code == 1013
        first.speak(pcm(), pause=0)
        until(lambda: any(task.audio for task in ears.open_tasks))
        first.connection.socket.shutdown(sockets.SHUT_RDWR)
        until(lambda: not any(task.audio for task in ears.open_tasks))


def test_an_upload_whose_client_vanishes_is_freed(chat, ears):
    # So long that the engine would wait for it longer than this test does.
    recording = wav(pcm() + quiet(120))
    url, bearer = chat.site.gateways[0].url, {"Authorization": f"Bearer {token(chat.user)}"}
    form = HTTP.build_request("POST", url, files={"file": recording}, headers=bearer)
    ears.endings.append("hang")
    with closing(HTTPConnection(url.removeprefix("http://"))) as client:
        client.request("POST", "/v1/transcriptions", form.read(), dict(form.headers))
        until(lambda: not ears.endings)
    until(lambda: ears.tasks[-1].closed)


def test_the_language_is_the_users_unless_one_is_given(chat, model, ears):
    chat.request("PUT", "/v1/me", json={"locale": "zh-CN"})
    ears.hears(*["你好"] * 5)
    model.add("好", "好")
    before = len(ears.tasks)
    for fields in ({}, {"language": "ja"}, {"language": "auto"}):
        assert transcribe(chat, spoken("webm"), **fields).json()["text"] == "你好"
    chat.say([audio_part(spoken("webm"))])
    chat.say([audio_part(spoken("mp4"), language="en-GB")])
    hints = [task.parameters.get("language_hints") for task in ears.tasks[before:]]
    assert hints == [["zh"], ["ja"], None, ["zh"], ["en"]]


def test_unusable_audio_is_refused_with_its_cause(chat):
    cases = {
        "audio_empty": b"",
        "audio_unreadable": b"junk" * 100,
        "audio_too_large": bytes(25 * MIB + 1),
        "no_speech": silence("webm"),
    }
    assert {transcribe(chat, data).json()["code"]: data for data in cases.values()} == cases
    for code in ("audio_empty", "audio_too_large"):
        assert chat.other_device().start([audio_part(cases[code])]).problem()["code"] == code
    assert chat.start([audio_part(b"a"), audio_part(b"b")]).problem()["code"] == "too_many_files"
    assert HTTP.post(f"{chat.site.gateways[0].url}/v1/transcriptions").status_code == 401


def test_an_uploaded_recording_is_a_voice_message_and_is_erased_with_its_thread(chat, model, ears):
    ears.hears("Hello")
    model.add("Hi.")
    upload = chat.request("POST", "/v1/files", files={"file": ("a.mp3", spoken("mp3"), "audio/mpeg")}).json()
    chat.say(
        [
            {"type": "text", "text": "Listen:"},
            {"type": "audio", "source": {"type": "file", "value": upload["id"]}},
        ]
    )
    assert model.requests[0].last_user_text == "Listen:\nHello"
    assert chat.request("DELETE", f"/v1/threads/{chat.thread}").status_code == 204
    assert HTTP.get(upload["url"]).status_code == 404


def test_a_voice_message_survives_a_crash_and_is_not_transcribed_again(chat, model, ears):
    before = len(ears.tasks)
    ears.endings.append("hang")
    ears.hears("Lost", "Hello")
    model.add("Hi.", "Again.")
    chat.start([audio_part(spoken("webm"))], stop_after=1).closed()
    until(lambda: not ears.endings)
    chat.site.kill()
    chat.site.start()
    assert chat.wait_for_status("completed")["messages"][0]["metadata"]["transcript"] == "Hello"
    # The client never got the snapshot, so it sends the audio again.
    assert chat.say("And now?").text == "Again."
    assert len(ears.tasks) == before + 2
    assert chat.request("GET", "/v1/status").json()["speech"]["state"] == "ready"
