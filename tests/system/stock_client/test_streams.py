"""Text, reasoning, retraction and endings. Every `run` compares the client's messages with the history."""

import json
from datetime import UTC, datetime

import pytest

from sureloop.testing import Call, Hold, HttpError, Reply, Thought
from tests.harness.client import approve
from tests.harness.waiting import until


def once(kind, action):
    """An `on_event` that acts when the client first gets an event of this kind."""
    actions = [action]
    return lambda event: event["type"] == kind and actions and actions.pop()()


def test_one_reply_may_hold_text_a_call_and_more_text(app, model):
    model.add(Reply("Let me add. ", Call("add", {"a": 2, "b": 3}), "One moment. 稍等 🙂\u2028"), "It is 5.")
    app.run("2 + 3?")
    assert app.contents("assistant") == ["Let me add. One moment. 稍等 🙂\u2028", "It is 5."]


def test_reasoning_comes_before_its_answer(app, model):
    model.add(Reply(Thought("I should ping."), Call("ping")), Reply(Thought("It is up."), "Up."))
    app.run("is it up?")
    assert app.contents("reasoning") == ["I should ping.", "It is up."]
    assert not app.of("MESSAGES_SNAPSHOT")


@pytest.mark.parametrize("first", [(), (Thought("Early. "),)], ids=["only after", "before and after"])
def test_reasoning_that_follows_text_still_reaches_the_client(app, model, first):
    hold = Hold()
    model.add(Reply(*first, "Well, ", hold, Thought("Late."), "yes."))
    app.run("is it?", on_event=once("TEXT_MESSAGE_CONTENT", hold.release))
    assert app.contents("reasoning")[0].endswith("Late.")


@pytest.mark.parametrize("good", [(), (Thought("Right."),)], ids=["plain retry", "reasoned retry"])
@pytest.mark.parametrize("bad", [(), (Thought("Wrong."),)], ids=["plain cut", "reasoned cut"])
def test_a_cut_stream_is_taken_back(app, model, bad, good):
    hold = Hold()
    model.add(Reply(*bad, "A bad ", hold, cut=True), Reply(*good, "A good answer."))
    app.run("answer", on_event=once("TEXT_MESSAGE_CONTENT", hold.release))
    assert [message["content"] for message in app.messages[1:]] == [
        *(thought.text for thought in good),
        "A good answer.",
    ]


@pytest.mark.parametrize("thoughts", [(), (Thought("Hmm."),)], ids=["plain", "reasoned"])
def test_a_cancel_keeps_the_words_so_far(app, model, thoughts):
    model.add(Reply(*thoughts, "One ", Hold(), "two."), "Hello.")
    last = app.run("count", on_event=once("TEXT_MESSAGE_CONTENT", app.chat.cancel))
    assert last["outcome"] == {"type": "cancelled"}
    assert app.messages[-1]["content"].strip() == "One"
    app.run("hello")


def test_a_cancel_closes_a_running_call(app, model):
    model.add(Call("wait"))
    assert app.run("wait", on_event=once("TOOL_CALL_END", app.chat.cancel))["outcome"]["type"] == "cancelled"
    assert app.error_codes == ["cancelled"]


def test_a_failed_run_says_why_and_the_next_one_works(app, model):
    model.add(HttpError(401), "Back.")
    last = app.run("hello")
    assert (last["type"], last["code"]) == ("RUN_ERROR", "model_failed")
    assert app.messages[-1]["content"] == last["message"]
    app.run("again")


def test_a_problem_document_reaches_the_app(app):
    failure = app.attempt(" ")["failure"]
    # The client parses only `application/json`, so a problem document stays text.
    assert (failure["status"], json.loads(failure["payload"])["field"]) == (422, "messages[0].content")


def test_stages_are_steps_and_only_the_last_one_speaks(open_app, model):
    app = open_app("staged")
    model.add("HANDOFF: list them", Call("list_calendar_events"), "There are none.", "You are free.")
    app.run("what is on?")
    assert [step["stepName"] for step in app.of("STEP_STARTED")] == ["intent", "execution", "organization"]
    assert app.contents("assistant") == ["", "You are free."]


def test_a_repeated_run_id_replays_without_doubling_anything(app, model):
    model.add(Reply(Thought("Easy."), Call("ping")), "Up.")
    app.run("is it up?", runId="once")
    app.run(runId="once")
    app.other_device().run(runId="once")
    assert len(model.requests) == 2


def test_a_resent_message_replays_a_turn_with_effects(app, model, site):
    model.add(Call("pay", {"cents": 5}), "Paid.")
    app.run(resume=[approve(*app.ask("pay"))])
    del app.messages[1:]
    app.run()
    assert (app.messages[-1]["content"], site.effects(app.chat.user)) == ("Paid.", ["pay 5"])


def test_only_the_latest_message_is_answered_again(app, model):
    model.add("One.", "Two.", "Two again.")
    app.run("first")
    app.run("second")
    del app.messages[3:]
    app.run()
    assert app.contents("assistant") == ["One.", "Two again."]
    del app.messages[1:]
    app.run()
    assert len(model.requests) == 3


@pytest.mark.parametrize("stock", ["steered", "steering"])
def test_a_steered_turn_is_followed_on_both_streams(open_app, model, stock):
    app = open_app("secretary")
    other = app.chat.other_device()
    model.add(Reply("In English", hold := Hold(), "."), "Auf Deutsch.")

    def go_on():
        until(lambda: ("busy", "steered") in other.guards(), what="the message to be stored")
        hold.release()

    if stock == "steered":
        runs = []
        app.run(
            "Write it.",
            on_event=once("TEXT_MESSAGE_CONTENT", lambda: (runs.append(other.start("In German.")), go_on())),
        )
    else:
        runs = [other.start("Write it.").wait_for_text("In English")]
        app.run("In German.", on_event=once("RUN_STARTED", go_on))
    assert runs[0].finish().outcome == "success"
    assert [it["content"] for it in app.messages] == [
        "Write it.",
        "In English.",
        "In German.",
        "Auf Deutsch.",
    ]


def test_the_next_run_brings_what_a_schedule_said(open_app, model):
    app = open_app("secretary")
    model.add("Hello.", "Time for tea.", "Enjoy it.")
    app.run("Hi.")
    body = {
        "agent": "secretary",
        "message": "Tea.",
        "threadId": app.chat.thread,
        "at": datetime.now(UTC).isoformat(),
    }
    app.chat.request("POST", "/v1/schedules", json=body).raise_for_status()
    app.chat.wait_for_answer("Time for tea.")
    app.run("Thanks.")
    assert app.of("MESSAGES_SNAPSHOT")
    assert [it["content"] for it in app.messages[2:]] == ["Tea.", "Time for tea.", "Thanks.", "Enjoy it."]
