import time

import pytest

from benchmarks.speech.clips import pcm
from sureloop.testing import Call, Hold, Reply
from tests.harness import transcript
from tests.harness.client import approve
from tests.harness.sites import token
from tests.harness.voice import listening
from tests.harness.waiting import until


@pytest.fixture
def socket(chat):
    with listening(chat, converse=True, forwardedProps={"timezone": "Asia/Shanghai"}) as socket:
        yield socket


@pytest.fixture
def say(socket, ears):
    def say(sentence):
        ears.hears(sentence)
        socket.speak(pcm())

    return say


def run_in(frames):
    events = [frame for frame in frames if frame["type"].isupper()]
    transcript.verify(events)
    return events


def text_in(frames):
    return "".join(frame["delta"] for frame in frames if frame["type"] == "TEXT_MESSAGE_CONTENT")


def test_each_sentence_starts_a_run_whose_events_come_back(chat, model, socket, say):
    model.add("Hello.", "Goodbye.")
    say("Hello there")
    first, *_, final = socket.until("final")
    assert (first, final["text"]) == ({"type": "partial", "text": "Hello"}, "Hello there")
    events = run_in(socket.until("RUN_FINISHED"))
    assert (events[0]["runId"], text_in(events)) == (final["runId"], "Hello.")
    assert "Asia/Shanghai" in model.requests[0].messages[0]["content"]

    say("Bye")
    socket.send(type="end")
    assert text_in(run_in(socket.until("done"))) == "Goodbye."
    messages = chat.history()["messages"]
    assert [message["content"] for message in messages] == ["Hello there", "Hello.", "Bye", "Goodbye."]
    assert messages[0]["id"] == final["messageId"]


def test_speaking_over_an_answer_stops_it_before_the_sentence_ends(chat, model, ears, socket, say):
    model.add(Reply("Once upon", Hold()), "Stopped.")
    say("Tell a story")
    socket.until("TEXT_MESSAGE_CONTENT")
    ears.hears("Stop that")
    socket.speak(pcm(), pause=0)
    assert socket.until("RUN_FINISHED")[-1]["outcome"]["type"] == "cancelled"
    socket.speak(b"")
    assert text_in(run_in(socket.until("RUN_FINISHED"))) == "Stopped."
    assert chat.history()["messages"][1]["metadata"]["cutShort"]


def test_speaking_never_cuts_off_a_write(chat, model, socket, say):
    model.add(Call("ship"))
    model.respond = lambda request: "Welcome." if request.last_user_text == "Thanks" else Reply(Hold())
    say("Ship it")
    until(lambda: chat.site.effects(chat.user))
    socket.until("TOOL_CALL_END")
    say("Thanks")
    socket.until("partial")
    chat.site.open_gate(chat.user)
    frames = socket.until("RUN_FINISHED")
    assert [frame["content"] for frame in frames if frame["type"] == "TOOL_CALL_RESULT"] == ["shipped"]
    assert text_in(socket.until("RUN_FINISHED")) == "Welcome."


def test_while_an_approval_waits_speech_starts_nothing_and_a_frame_resumes(chat, model, socket, say):
    model.add(Call("pay", {"cents": 5}), "Paid.")
    say("Pay five cents")
    [interrupt] = socket.until("RUN_FINISHED")[-1]["outcome"]["interrupts"]
    say("Hmm let me think")
    assert socket.until("final")[-1] == {"type": "final", "text": "Hmm let me think"}

    socket.send(type="resume", resume=[approve(interrupt, approved="yes")])
    assert socket.until("RUN_ERROR")[-1]["code"] == "invalid_input"
    socket.send(type="resume", resume=[approve(interrupt)])
    assert text_in(run_in(socket.until("RUN_FINISHED"))) == "Paid."
    assert chat.site.effects(chat.user) == ["pay 5"]
    assert [m["content"] for m in chat.history()["messages"] if m["role"] == "user"] == ["Pay five cents"]


def test_a_run_outlives_its_socket(chat, model, socket, say):
    model.add(Call("wait"), "Done.")
    say("Wait")
    socket.until("TOOL_CALL_END")
    socket.connection.close()
    chat.site.open_gate(chat.user)
    assert chat.wait_for_status("completed")["messages"][-1]["content"] == "Done."


def test_a_socket_does_not_outlive_its_token_even_to_stop_an_answer(chat, model, ears):
    expires = int(time.time()) + 6
    model.add(Call("wait"), "Done.")
    with listening(chat, converse=True, token=token(chat.user, exp=expires)) as socket:
        typed = chat.start("Wait").wait_for("TOOL_CALL_END")
        until(lambda: time.time() > expires)
        ears.hears("Stop")
        socket.speak(pcm())
        assert socket.error()["code"] == "expired_token"
    chat.site.open_gate(chat.user)
    assert typed.finish().text == "Done."


def test_a_resume_is_answered_in_full_though_nothing_was_said(chat, model, socket):
    model.add(Call("pay", {"cents": 5}), "Paid.")
    [interrupt] = chat.say("Pay five cents").interrupts
    socket.send(type="resume", resume=[approve(interrupt)])
    socket.send(type="end")
    assert text_in(socket.until("RUN_FINISHED")) == "Paid."
    assert socket.error()["code"] == "no_speech"


def test_a_sentence_queued_behind_an_approval_does_not_block_the_resume(chat, model, socket, say):
    hold = Hold()
    model.add(Reply(hold, Call("pick")), Call("pay", {"cents": 5}), "Paid.")
    picking = chat.start("Pick", tools=[{"name": "pick"}]).wait_for("RUN_STARTED")
    paying = chat.other_device().start("Pay").wait_for("RUN_STARTED")
    hold.release()
    picking.finish()
    # This ends the wait for the frontend's tool, so the other device's message goes first.
    say("Hello")
    socket.until("RUN_STARTED")
    socket.send(type="resume", resume=[approve(paying.finish().interrupts[0])])
    assert socket.until("RUN_FINISHED")[-1]["outcome"]["type"] == "cancelled"
    assert text_in(socket.until("RUN_FINISHED")) == "Paid."


def test_a_partial_that_comes_to_nothing_is_taken_back(ears, socket):
    ears.tasks[-1].partial("Uh")
    ears.tasks[-1].final("")
    ears.tasks[-1].partial("So")
    assert [socket.until("partial")[-1]["text"] for _ in range(2)] == ["Uh", ""]


def test_the_next_frame_is_checked_as_a_request_is_and_its_files_go_once(chat, model, socket, say):
    part = {"type": "document", "source": {"type": "file", "value": "no such file"}}
    socket.send(type="next", agent="nobody")
    say("One")
    assert socket.until("RUN_ERROR")[-1]["code"] == "unknown_agent"
    socket.send(type="next", agent=chat.agent, parts=[part])
    say("Two")
    assert socket.until("final")[-1]["parts"] == [part]
    assert socket.until("RUN_ERROR")[-1]["code"] == "file_not_found"
    model.add("Heard.")
    say("Three")
    assert text_in(run_in(socket.until("RUN_FINISHED"))) == "Heard."
