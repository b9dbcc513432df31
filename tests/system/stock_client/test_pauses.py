"""Approvals and frontend tools. Every `run` compares the client's messages with the history."""

import json

from sureloop.testing import Call, HttpError, Reply
from tests.harness.client import approve, deny

PAY = Call("pay", {"cents": 5})
PICK = {"name": "pick_colour", "description": "Let the user pick.", "parameters": {"type": "object"}}


def cancelled(interrupt):
    return {"interruptId": interrupt["id"], "status": "cancelled"}


def test_a_meeting_is_booked_after_approval(open_app, model):
    app = open_app("assistant")
    model.add(Call("create_calendar_event", {"title": "Sam", "start_at": "tomorrow at 3pm"}), "Booked.")
    [interrupt] = app.ask("book a meeting with Sam tomorrow at 3pm")
    assert not app.of("MESSAGES_SNAPSHOT")
    assert app.run(resume=[approve(interrupt)])["outcome"] == {"type": "success"}
    assert not app.of("MESSAGES_SNAPSHOT")
    _, _, result, answer = app.messages
    assert json.loads(result["content"])["type"] == result["metadata"]["ui_schema"] == "calendar_card.v1"
    assert answer["content"] == "Booked."


def test_a_question_is_answered_by_its_payload_or_by_a_message(open_app, model):
    app = open_app("secretary")
    ask = Call("ask_user", {"question": "Which room?", "choices": ["Red", "Blue"]})
    model.add(ask, Call("ask_user", {"question": "When?"}), "Booked.")
    [room] = app.ask("Book a room.")
    assert (room["reason"], room["metadata"]["choices"]) == ("input_required", ["Red", "Blue"])
    [time] = app.ask(
        None, resume=[{"interruptId": room["id"], "status": "resolved", "payload": {"answer": "Red"}}]
    )
    app.run("At noon.", resume=[cancelled(time)])
    assert app.contents("tool") == ['{"answer":"Red"}', '{"answer":"At noon."}']


def test_a_denied_call_does_not_run(app, model, site):
    model.add(PAY, "I left it.")
    app.run(resume=[deny(*app.ask("pay"))])
    assert (app.error_codes, site.effects(app.chat.user)) == (["denied"], [])


def test_an_edited_call_shows_what_ran(app, model, site):
    model.add(PAY, "Paid.")
    app.run(resume=[approve(*app.ask("pay"), editedArgs={"cents": 7})])
    assert json.loads(app.messages[1]["toolCalls"][0]["function"]["arguments"]) == {"cents": 7}
    assert site.effects(app.chat.user) == ["pay 7"]


def test_several_calls_are_decided_at_once(app, model, site):
    model.add(Reply(Call("ping"), *(Call("pay", {"cents": n}) for n in (1, 2, 3))), "Done.")
    first, second, third = app.ask("pay them")
    app.run(resume=[approve(third, editedArgs={"cents": 30}), deny(second), approve(first)])
    assert sorted(site.effects(app.chat.user)) == ["pay 1", "pay 30"]


def test_never_mind_denies_the_call_and_is_answered(app, model):
    model.add(PAY, "All right.")
    [interrupt] = app.ask("pay")
    assert "not addressed by resume" in app.attempt("never mind")["failure"]["message"]
    app.run(resume=[cancelled(interrupt)])
    assert (app.error_codes, app.messages[-1]["content"]) == (["denied"], "All right.")


def test_the_client_learns_of_an_expiry_with_its_next_message(open_app, model):
    app = open_app("hasty")
    model.add("Hello.", PAY, "Yes.")
    app.run("hello")
    app.attempt("pay")
    # On a slow machine the approval may expire before the run's end is even sent.
    resume = [cancelled(interrupt) for interrupt in app.events[-1]["outcome"].get("interrupts", ())]
    app.chat.wait_for_status("cancelled")
    app.run("still there?", resume=resume)
    assert app.error_codes == ["approval_expired"]


def test_the_client_learns_that_another_device_decided(app, model, site):
    model.add(PAY, "Paid.")
    [interrupt] = app.ask("pay")
    app.chat.resume(approve(interrupt))
    assert app.run(resume=[deny(interrupt)])["outcome"] == {"type": "success"}
    assert (app.contents("tool"), site.effects(app.chat.user)) == (["paid 5"], ["pay 5"])


def test_a_decision_resent_after_an_error_runs_nothing(app, model, site):
    model.add(PAY, HttpError(401), "Back.")
    resume = [approve(*app.ask("pay"))]
    assert app.run(resume=resume)["code"] == "model_failed"
    # The client holds its interrupts open until a RUN_FINISHED.
    app.run("and now?", resume=resume)
    assert site.effects(app.chat.user) == ["pay 5"]


def test_a_tool_message_that_only_echoes_the_decision_is_replaced(app, model):
    model.add(PAY, "Paid.")
    [interrupt] = app.ask("pay")
    app.messages.append({"id": "echo", "role": "tool", "toolCallId": interrupt["id"], "content": "{}"})
    app.run(resume=[approve(interrupt)])
    assert app.contents("tool") == ["paid 5"]


def test_a_frontend_tool_is_answered_by_the_next_run(app, model):
    model.add(Call("pick_colour"), lambda request: f"You picked {request.last['content']}.")
    [call_id] = app.run("choose", tools=[PICK])["outcome"]["pendingToolCallIds"]
    app.messages.append({"id": "mine", "role": "tool", "toolCallId": call_id, "content": "teal"})
    app.run(tools=[PICK], runId="answer")
    assert app.messages[-1]["content"] == "You picked teal."

    other = app.other_device()
    other.run(runId="answer")
    assert other.contents("tool") == ["teal"]


def test_an_unanswered_frontend_tool_is_closed_by_a_new_message(app, model):
    model.add(Call("pick_colour"), "Fine.")
    app.run("choose", tools=[PICK])
    app.run("forget it", tools=[PICK])
    assert app.error_codes == ["cancelled"]
