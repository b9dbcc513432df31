"""Runs outlive connections: attach, cancel, double-texting and background runs."""

import json

from sureloop.testing import Call, Hold, Reply, Thought
from tests.harness import transcript
from tests.harness.client import approve, new_id
from tests.harness.waiting import until


def contents(chat):
    return [message["content"] for message in chat.history()["messages"]]


def test_a_stream_dropped_after_any_event_continues_on_another_gateway_without_gap_or_repeat(model, chat):
    pause = Hold()
    model.add(
        Reply(Thought("Add."), "Adding now.", Call("add", {"a": 1, "b": 2})), Reply("It is", pause, " three.")
    )
    part = chat.start("add", stop_after=1).closed()
    events = part.events
    while events[-1]["type"] != "RUN_FINISHED":
        if events[-1].get("delta", "").endswith("is"):
            pause.release()
        part = chat.attach(part.ids[-1], gateway=len(events), stop_after=1).closed()
        assert part.events, (part.failure, part.response)
        events += part.events
        if "It is" in events[-1].get("delta", "") or len(events) > 30:
            pause.release()
    transcript.verify(events)
    assert [event for event in events if event["type"] == "MESSAGES_SNAPSHOT"] == []
    assert chat.messages[-1]["content"] == "It is three."
    chat.assert_in_step()
    assert chat.attach(part.ids[-1]).closed().response.status_code == 204


def test_a_second_device_attaches_in_mid_answer(model, chat):
    pause = Hold()
    model.add("Earlier.", Reply("One two", pause, " three."))
    chat.say("before")
    first = chat.start("count").wait_for_text("One two")
    devices = [chat.other_device(), chat.other_device()]
    runs = [
        device.attach(id_, gateway=1).wait_for_text("One two")
        for device, id_ in zip(devices, (None, "gone"), strict=True)
    ]
    pause.release()
    for device, run in zip((chat, *devices), (first, *runs), strict=True):
        assert run.finish().text == "One two three."
        device.assert_in_step()


def test_attaching_to_a_waiting_thread_shows_its_approval(model, chat):
    model.add(Call("pay", {"cents": 5}))
    asked = chat.say("pay").interrupts
    device = chat.other_device()
    assert device.attach().finish().interrupts == asked
    device.assert_in_step()


def test_a_run_goes_on_when_its_client_leaves(site, model, chat):
    model.add(Call("wait"), "Done without you.")
    chat.start("wait", stop_after=1).closed()
    site.open_gate(chat.user)
    assert chat.wait_for_status("completed")["messages"][-1]["content"] == "Done without you."


def test_a_background_run_is_accepted_and_read_later(site, model, chat):
    model.add(Call("wait"), "Done.")
    response = chat.start("wait", headers={"Prefer": "respond-async"}).closed().response
    assert response.status_code == 202

    def report():
        return chat.request("GET", response.headers["location"], gateway=1).json()

    assert report()["status"] == "running"
    site.open_gate(chat.user)
    until(lambda: report()["status"] == "completed")
    assert report()["messages"][-1]["content"] == "Done."


def test_cancel_keeps_the_words_so_far_and_stops_the_model(model, chat):
    model.add(Reply("One two three", Hold(), " four."))
    run = chat.start("count").wait_for_text("One two three")
    assert chat.cancel(gateway=1).status_code == 202
    assert run.finish().outcome == "cancelled"
    history = chat.history()
    assert history["status"] == "cancelled"
    assert (history["messages"][-1]["content"], history["messages"][-1]["metadata"]["cutShort"]) == (
        "One two three",
        True,
    )
    until(lambda: model.requests[0].abandoned)
    chat.assert_in_step()
    assert chat.cancel().status_code == 200


def test_cancel_stops_running_tools_and_never_guesses_about_a_write(site, model, chat):
    model.add(Reply(Call("wait"), Call("ship"), Call("pay", {"cents": 5})))
    run = chat.start("do all three")
    until(lambda: len(site.effects(chat.user)) == 2)
    chat.cancel()
    assert run.finish().outcome == "cancelled"
    names = {event["toolCallId"]: event["toolCallName"] for event in run.of("TOOL_CALL_START")}
    codes = {
        names[e["toolCallId"]]: json.loads(e["content"])["error"]["code"] for e in run.of("TOOL_CALL_RESULT")
    }
    assert codes == {"wait": "cancelled", "ship": "outcome_unknown", "pay": "cancelled"}
    until(lambda: "wait cancelled" in site.effects(chat.user))


def test_cancel_withdraws_a_waiting_approval(site, model, chat):
    model.add(Call("pay", {"cents": 5}))
    [interrupt] = chat.say("pay").interrupts
    chat.cancel()
    assert chat.wait_for_status("cancelled")["interrupts"] == []
    chat.resume(approve(interrupt))
    assert site.effects(chat.user) == []


def test_two_messages_in_quick_succession_are_answered_in_order_and_never_interleave(model, chat):
    pause = Hold()
    model.add(Reply("First", pause, " answer."), "Second answer.")
    first = chat.start("one").wait_for("RUN_STARTED")
    second = chat.other_device().start("two", gateway=1).wait_for("RUN_STARTED")
    dropped = chat.other_device().start("three").wait_for("RUN_STARTED")
    chat.cancel(params={"runId": dropped.body["runId"]})
    assert dropped.finish().outcome == "cancelled"
    pause.release()
    assert (first.finish().text, second.finish().text) == ("First answer.", "Second answer.")
    assert contents(chat) == ["one", "First answer.", "two", "Second answer.", "three"]


def test_a_message_interrupts_an_agent_that_allows_it(model, open_chat):
    chat = open_chat("interruptible")
    model.add(Reply("As I was", Hold()), "Yes?")
    first = chat.start("one").wait_for_text("As I was")
    assert chat.other_device().say("two").text == "Yes?"
    assert first.finish().outcome == "cancelled"
    assert contents(chat) == ["one", "As I was", "two", "Yes?"]


def test_a_busy_agent_that_rejects_stores_nothing_of_the_message(model, open_chat):
    chat = open_chat("single")
    pause = Hold()
    model.add(Reply(pause, "Done."))
    first = chat.start("one").wait_for("RUN_STARTED")
    refused = chat.other_device().say("two")
    assert [(event["type"], event["code"]) for event in refused.events] == [("RUN_ERROR", "busy")]
    assert chat.other_device().start("two", headers={"Prefer": "respond-async"}).problem()["code"] == "busy"
    pause.release()
    first.finish()
    assert contents(chat) == ["one", "Done."]


def test_a_repeated_run_id_starts_nothing_even_on_two_gateways_at_once(site, model, chat):
    model.add(Call("save"), "Saved.")
    run_id = new_id()
    chat.messages.append({"id": new_id(), "role": "user", "content": "save"})
    runs = [chat.other_device(with_history=True).start(runId=run_id, gateway=n) for n in range(2)]
    assert [run.finish().text for run in runs] == ["Saved."] * 2
    assert chat.say("something else", runId=run_id).text == "Saved."
    assert (site.effects(chat.user), contents(chat)) == (["save"], ["save", "", "saved", "Saved."])
    chat.assert_in_step()
