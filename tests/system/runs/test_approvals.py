"""A gated call runs once, as it was stored or edited, and only when a person says so."""

import json

import pytest

from sureloop.testing import Call, Hold, Reply, Thought
from tests.harness.client import approve, deny


def pay(cents, **options):
    return Call("pay", {"cents": cents}, **options)


def test_one_approval_sent_to_two_gateways_at_once_runs_the_tool_once(site, model, chat):
    model.add(pay(5), "Paid.")
    [interrupt] = chat.say("pay").interrupts
    devices = [chat.other_device(with_history=True) for _ in range(2)]
    runs = [device.start(resume=[approve(interrupt)], gateway=n) for n, device in enumerate(devices)]
    assert [(run.finish().outcome, run.text) for run in runs] == [("success", "Paid.")] * 2
    assert site.effects(chat.user) == ["pay 5"]
    for device in devices:
        device.assert_in_step()


def test_of_an_approval_and_a_denial_at_once_one_wins(site, model, chat):
    model.add(pay(5), "Done.")
    [interrupt] = chat.say("pay").interrupts
    answers = enumerate([approve(interrupt), deny(interrupt)])
    runs = [chat.other_device(with_history=True).start(resume=[answer], gateway=n) for n, answer in answers]
    first, second = (run.finish().results for run in runs)
    assert first == second
    assert site.effects(chat.user) == (["pay 5"] if first == ["paid 5"] else [])


def test_each_of_several_decisions_affects_only_its_own_call(site, model, chat):
    model.add(Reply(pay(1), pay(2), pay(3)), "Two of three.")
    first, second, third = chat.say("pay three").interrupts
    run = chat.resume(approve(third, editedArgs={"cents": 30}), deny(second), approve(first))

    assert sorted(site.effects(chat.user)) == ["pay 1", "pay 30"]
    results = {event["toolCallId"]: event["content"] for event in run.of("TOOL_CALL_RESULT")}
    assert (results[first["id"]], results[third["id"]]) == ("paid 1", "paid 30")
    assert json.loads(results[second["id"]])["error"]["code"] == "denied"
    really_ran = ['{"cents":1}', '{"cents":2}', '{"cents":30}']
    assert [
        call["function"]["arguments"] for call in chat.history()["messages"][1]["toolCalls"]
    ] == really_ran
    assert [
        call["function"]["arguments"] for call in model.requests[-1].messages[2]["tool_calls"]
    ] == really_ran
    chat.assert_in_step()


def test_a_call_that_is_left_unanswered_is_asked_again(site, model, chat):
    model.add(Reply(pay(1), pay(2)), "Both paid.")
    first, second = chat.say("pay two").interrupts
    assert chat.resume(approve(first)).interrupts == [second]
    assert (site.effects(chat.user), len(model.requests)) == (["pay 1"], 1)
    assert chat.resume(approve(first), approve(second)).text == "Both paid."
    assert site.effects(chat.user) == ["pay 1", "pay 2"]


def test_the_stored_call_runs_with_no_model_call_before_it(site, model, chat):
    model.respond = lambda request: "Paid." if request.last["role"] == "tool" else pay(len(model.requests))
    [interrupt] = chat.say("pay").interrupts
    # Nor does the client's copy of the call count.
    chat.messages[1]["toolCalls"][0]["function"]["arguments"] = '{"cents": 999}'
    assert chat.resume(approve(interrupt)).text == "Paid."
    assert (site.effects(chat.user), len(model.requests)) == (["pay 1"], 2)


def test_calls_that_need_no_approval_finish_before_the_run_pauses(site, model, chat):
    model.add(Reply(pay(5), Call("add", {"a": 1, "b": 2})), "Done.")
    run = chat.say("add and pay")
    assert (run.results, len(run.interrupts)) == (["3"], 1)
    assert chat.resume(approve(run.interrupts[0])).results == ["paid 5"]
    chat.assert_in_step()


def test_an_edit_that_is_invalid_leaves_the_approval_waiting(site, model, chat):
    model.add(pay(5))
    [again] = chat.resume(approve(chat.say("pay").interrupts[0], editedArgs={"cents": "plenty"})).interrupts
    assert (again["metadata"]["refusal"][:6], site.effects(chat.user)) == ("cents:", [])


def test_an_approval_counts_only_with_the_resuming_tokens_scopes(site, model, open_chat):
    chat = open_chat(scope="orders:write")
    model.add(Call("refund", {"cents": 5}), "You may not.")
    [interrupt] = chat.say("refund").interrupts
    chat.scope = ""
    assert chat.resume(approve(interrupt)).error_codes == ["not_allowed"]
    assert site.effects(chat.user) == []


def test_an_agents_scopes_cannot_be_dodged_by_resuming_through_another(site, model, open_chat):
    chat = open_chat("members", scope="member")
    model.add(pay(5))
    [interrupt] = chat.say("pay").interrupts
    assert chat.other_device(agent="probe", scope="").resume(approve(interrupt)).outcome == "invalid_input"
    assert (chat.history()["status"], site.effects(chat.user)) == ("waiting", [])


def test_a_runner_asks_only_above_its_threshold(site, model, chat):
    model.add(Reply(Call("tip", {"cents": 5}), Call("tip", {"cents": 500})), "Tipped.")
    [interrupt] = chat.say("tip twice").interrupts
    assert (interrupt["message"], site.effects(chat.user)) == ("Tip 500 cents?", ["tip 5"])
    chat.resume(approve(interrupt))
    assert site.effects(chat.user) == ["tip 5", "tip 500"]


@pytest.mark.thorough("cluster")
def test_a_waiting_approval_and_the_providers_signatures_survive_a_kill(site, model, chat):
    signature = {"extra_content": {"google": {"thought_signature": "c2lnbmVk"}}}
    details = [{"type": "reasoning.encrypted", "data": "sealed", "index": 0}]
    model.add(
        Reply(Thought("Pay it."), pay(5, fields=signature), fields={"reasoning_details": details}), "Paid."
    )
    [interrupt] = chat.say("pay").interrupts
    site.kill()
    site.start()

    history = chat.other_device().history()
    assert (history["messages"][0]["content"], history["interrupts"]) == ("pay", [interrupt])
    assert chat.resume(approve(interrupt)).text == "Paid."
    assert site.effects(chat.user) == ["pay 5"]
    sent_back = model.requests[-1].messages[2]
    assert (sent_back["reasoning_content"], sent_back["reasoning_details"]) == ("Pay it.", details)
    assert sent_back["tool_calls"][0]["extra_content"] == signature["extra_content"]


def test_a_message_instead_of_a_decision_denies_the_call(site, model, chat):
    model.add(pay(5), "All right.")
    [interrupt] = chat.say("pay").interrupts
    run = chat.say("never mind")
    assert (run.error_codes, run.text) == (["denied"], "All right.")
    chat.assert_in_step()
    assert chat.resume(approve(interrupt)).outcome == "success"
    assert site.effects(chat.user) == []


def test_an_approval_may_come_with_a_message(site, model, chat):
    model.add(pay(5), "Paid, and you are welcome.")
    [interrupt] = chat.say("pay").interrupts
    assert chat.say("thanks", resume=[approve(interrupt)]).results == ["paid 5"]
    assert [message["role"] for message in model.requests[-1].messages[1:]] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "user",
    ]
    chat.assert_in_step()


def test_a_message_that_was_already_queued_waits_and_denies_nothing(site, model, chat):
    thinking = Hold()
    model.add(Reply(thinking, pay(5)), "Paid.", "It is noon.")
    paying = chat.start("pay").wait_for("RUN_STARTED")
    queued = chat.other_device().start("what time is it?").wait_for("RUN_STARTED")
    thinking.release()
    [interrupt] = paying.finish().interrupts

    assert (chat.history()["status"], len(model.requests)) == ("waiting", 1)
    assert chat.resume(approve(interrupt)).text == "Paid."
    assert queued.finish().text == "It is noon."
    assert "what time" not in json.dumps(model.requests[1].messages)
    contents = [message["content"] for message in chat.history()["messages"]]
    assert contents == ["pay", "", "paid 5", "Paid.", "what time is it?", "It is noon."]


def test_an_approval_that_nobody_gives_expires_and_a_late_one_runs_nothing(site, model, open_chat):
    chat = open_chat("hasty")
    model.add(pay(5))
    call_id = chat.say("pay").of("TOOL_CALL_START")[0]["toolCallId"]
    history = chat.wait_for_status("cancelled")
    assert json.loads(history["messages"][2]["content"])["error"]["code"] == "approval_expired"
    assert history["interrupts"] == []

    assert chat.resume(approve({"id": call_id})).outcome == "success"
    assert site.effects(chat.user) == []
    chat.assert_in_step()


def test_outside_content_makes_ordinary_writes_ask(site, model, chat):
    model.add(Call("save", {"text": "mine"}), Call("fetch_page"), Call("save", {"text": "theirs"}))
    [interrupt] = chat.say("save, browse, save").interrupts
    assert interrupt["metadata"]["why"] == "untrusted"
    assert "outside content" in interrupt["message"]
    assert site.effects(chat.user) == ["save mine"]
