"""The model is never trusted: not its tool names, not its arguments."""

import json

import pytest

from sureloop.testing import Call, Reply


def test_empty_arguments_mean_none(model, chat):
    model.add(Call("ping", ""), "Pong.")
    assert chat.say("ping").results == ["pong"]


@pytest.mark.parametrize("finish", ["tool_calls", "length"])
def test_arguments_that_were_cut_off_are_never_completed(site, model, chat, finish):
    model.add(Reply(Call("add", '{"a": 2, "b": 30'), finish=finish), "Sorry.")
    [error] = chat.say("add").errors
    assert error["code"] == "invalid_arguments"
    assert "cut off" in error["message"]
    assert site.effects(chat.user) == []


def test_arguments_with_one_reading_are_repaired(model, chat):
    quoted = {"query": '{"stays": "text"}', "near": '{"city": "Oslo"}'}
    model.add(Call("add", '[{"a": 2, "b": 3}]'), Call("search", quoted), "Done.")
    total, found = chat.say("add and search").results
    assert (total, json.loads(found)) == ("5", {"query": '{"stays": "text"}', "near": {"city": "Oslo"}})
    assert chat.guards() == [("arguments", "repaired")] * 2


def test_bad_arguments_get_a_short_message_naming_the_field(site, model, chat):
    bad = [{"a": 1}, {"a": 1, "b": "two"}, {"a": 1, "b": 2, "user_id": "admin"}]
    model.add(Reply(*(Call("add", arguments) for arguments in bad)), "Sorry.")
    assert sorted(error["message"] for error in chat.say("add").errors) == [
        "b: Field required",
        "b: Input should be a valid integer",
        "user_id: Unknown field. The fields are: a, b",
    ]
    assert site.effects(chat.user) == []


def test_an_unknown_tool_gets_the_nearest_names(model, chat):
    model.add(Reply(Call("serch", {"query": "x"}), Call("函数.search!", {})), "Sorry.")
    run = chat.say("search")
    assert run.error_codes == ["unknown_tool"] * 2
    assert "The nearest are: search" in run.errors[0]["message"]
    assert chat.guards() == [("known_tool", "unknown_tool")] * 2


def test_a_tool_outside_the_users_scopes_is_neither_offered_nor_run(site, model, chat):
    model.add(Call("refund", {"cents": 5}), "You may not.")
    assert chat.say("refund").error_codes == ["not_allowed"]
    assert "refund" not in model.requests[0].tool_names
    assert (site.effects(chat.user), chat.guards()) == ([], [("scopes", "not_allowed")])


def test_only_a_tool_errors_message_leaves_the_runner(model, chat):
    model.add(Call("crash"), Call("refuse"), "Neither worked.")
    run = chat.say("try both")
    assert run.errors == [
        {"code": "tool_failed", "message": "The tool failed."},
        {"code": "tool_failed", "message": "There is no such order."},
    ]
    assert "hunter2" not in json.dumps(
        [run.events, model.requests[-1].body, chat.history(), chat.get("timeline")]
    )


def test_the_client_gets_the_whole_card_and_the_model_its_data(model, chat):
    model.add(Call("show_order"), "There.")
    [result] = chat.say("show").results
    link = {"type": "link", "label": "Open", "target": "/orders/7"}
    assert json.loads(result) == {
        "type": "order_card.v2",
        "version": "v2",
        "data": {"id": 7},
        "actions": [link],
    }
    assert model.requests[-1].last["content"] == '{"id":7}'


def test_a_blocking_tool_that_hangs_is_cut_and_starves_no_other(site, model, chat):
    model.add(
        Reply(Call("hang", {"n": 1}), Call("hang", {"n": 2})),
        Reply(Call("hang", {"n": 3}), Call("ping")),
        "Done.",
    )
    run = chat.say("hang")
    assert run.error_codes == ["timeout", "timeout", "unavailable"]
    assert "pong" in run.results


def test_a_tool_that_keeps_crashing_for_one_user_fails_fast_only_for_them(site, model, open_chat):
    unlucky, other = open_chat(), open_chat()
    model.respond = lambda request: (
        Call("flaky", {"n": len(model.requests)}) if len(model.requests) < 12 else "Oh."
    )
    codes = unlucky.say("crash").error_codes
    assert (codes[:5], codes[-1]) == (["tool_failed"] * 5, "unavailable")
    assert len(site.effects(unlucky.user)) == codes.count("tool_failed")
    assert unlucky.guards()[-1] == ("circuit", "unavailable")
    model.add(Call("flaky"))
    assert other.say("crash").error_codes == ["tool_failed"]


def test_tool_errors_never_open_a_circuit(site, model, chat):
    model.add(*(Call("refuse", {"label": str(n)}) for n in range(11)), "No luck.")
    assert chat.say("try").error_codes == ["tool_failed"] * 11
