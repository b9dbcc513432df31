"""The model asks the user something, and the user steers a turn that is running."""

import pytest

from sureloop.testing import Call, Hold, Reply
from tests.harness.waiting import until


@pytest.fixture
def chat(open_chat):
    return open_chat("secretary")


def test_a_question_is_answered_by_its_payload_or_by_a_plain_message(chat, model):
    ask = Call("ask_user", {"question": "Which room?", "choices": ["Red", "Blue"]})
    model.add(ask, Call("ask_user", {"question": "When?"}), "Booked.")
    [asked] = chat.say("Book a room.").interrupts
    assert (asked["reason"], asked["message"]) == ("input_required", "Which room?")
    assert asked["metadata"]["choices"] == ["Red", "Blue"]
    assert chat.request("GET", "/v1/approvals").json()["approvals"] == []
    answer = {"interruptId": asked["id"], "status": "resolved", "payload": {"approved": True}}
    assert chat.start(resume=[answer]).problem()["field"] == "resume[0].payload.answer"
    assert chat.resume(answer | {"payload": {"answer": "Blue"}}).results == ['{"answer":"Blue"}']
    run = chat.say("At noon.")
    assert (run.results, run.text) == (['{"answer":"At noon."}'], "Booked.")
    chat.assert_in_step()


def test_a_message_joins_the_running_turn(chat, model):
    model.add(Reply("In English", hold := Hold(), "."), "Auf Deutsch.")
    first = chat.start("Write it.").wait_for_text("In English")
    other = chat.other_device(with_history=True)
    second = other.start("In German, please.").wait_for("RUN_STARTED")
    until(lambda: ("busy", "steered") in chat.guards(), what="the message to be stored")
    hold.release()
    assert (first.finish().outcome, second.finish().outcome) == ("success", "success")
    said = ["Write it.", "In English.", "In German, please."]
    assert [message["content"] for message in model.requests[-1].messages[1:]] == said
    assert [message["content"] for message in chat.history()["messages"]] == [*said, "Auf Deutsch."]
    chat.assert_in_step()
    other.assert_in_step()
