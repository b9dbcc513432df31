import json

from sureloop.testing import Call, Reply
from tests.harness.client import approve, new_id

LOCATE = {"name": "locate", "description": "Where the phone is.", "parameters": {"type": "object"}}


def answer(chat, call_id, **fields):
    chat.messages.append({"id": new_id(), "role": "tool", "toolCallId": call_id, "content": "", **fields})


def pending(run):
    return run.events[-1]["outcome"]["pendingToolCallIds"]


def test_a_frontend_answers_its_own_tool(model, chat):
    model.add(Call("locate"), "You are in Oslo.")
    [call_id] = pending(chat.say("where am I?", tools=[LOCATE]))
    assert chat.history()["status"] == "waiting"
    answer(chat, call_id, content="Oslo")
    assert chat.say(tools=[LOCATE]).text == "You are in Oslo."
    assert model.requests[-1].last == {"role": "tool", "tool_call_id": call_id, "content": "Oslo"}
    chat.assert_in_step()
    # Sent twice, it changes nothing.
    del chat.messages[3:]
    assert (chat.say(tools=[LOCATE]).text, len(model.requests)) == ("You are in Oslo.", 2)


def test_a_frontends_error_is_a_result_that_the_model_can_read(model, chat):
    model.add(Call("locate"), "I cannot tell.")
    answer(chat, pending(chat.say("where am I?", tools=[LOCATE]))[0], error="Location is off")
    chat.say(tools=[LOCATE])
    assert json.loads(model.requests[-1].last["content"])["error"]["message"] == "Location is off"


def test_a_new_message_closes_a_frontend_call_that_was_never_answered(model, chat):
    model.add(Call("locate"), "Hello.")
    chat.say("where am I?", tools=[LOCATE])
    run = chat.say("hello?")
    assert (run.error_codes, run.text) == (["cancelled"], "Hello.")
    chat.assert_in_step()


def test_a_frontend_tool_never_shadows_a_server_tool(site, model, chat):
    model.add(Call("add", {"a": 1, "b": 2}), Call("refund", {"cents": 1}), "Done.")
    run = chat.say("add", tools=[{**LOCATE, "name": "add"}, {**LOCATE, "name": "refund"}])
    assert (run.results[0], run.error_codes) == ("3", ["not_allowed"])
    assert "phone" not in json.dumps(model.requests[0].body)


def test_a_frontends_result_taints_the_thread(site, model, chat):
    model.add(Call("locate"), Call("save"))
    answer(chat, pending(chat.say("save my place", tools=[LOCATE]))[0], content="Oslo")
    assert chat.say().interrupts[0]["metadata"]["why"] == "untrusted"
    assert site.effects(chat.user) == []


def test_one_reply_may_wait_for_both_a_person_and_the_frontend(model, chat):
    model.add(Reply(Call("locate"), Call("pay", {"cents": 5})), "Both done.")
    chat.say("both", tools=[LOCATE])
    # After a reload, the question may be answered first.
    [call_id] = pending(chat.resume(approve(chat.history()["interrupts"][0])))
    answer(chat, call_id, content="Oslo")
    assert chat.say().text == "Both done."


def test_context_and_state_are_the_users_data_and_never_system_text(model, chat):
    model.add("Seen.")
    chat.say("look", context=[{"description": "page", "value": "PAGE"}], state={"cart": "CART"})
    [request] = model.requests
    assert "PAGE" in request.last_user_text
    assert "CART" in request.last_user_text
    assert "PAGE" not in request.system
    assert chat.history()["messages"][0]["content"] == "look"
