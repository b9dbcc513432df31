"""Every run ends, whatever the model does, and the user is told why."""

import itertools
import json

import pytest

from sureloop.testing import Call, Hold, Reply
from tests.harness.client import approve


def assert_stopped(chat, run, code):
    assert run.outcome == code
    history = chat.history()
    assert history["status"] == "failed"
    assert (history["messages"][-1]["role"], history["messages"][-1]["content"]) == (
        "assistant",
        run.events[-1]["message"],
    )
    assert chat.get(f"runs/{run.body['runId']}")["error"]["code"] == code
    assert chat.guards()[-1] == ("stop", code)
    chat.assert_in_step()


def test_a_failing_call_runs_twice_is_warned_of_and_then_ends_the_run(site, model, chat):
    model.respond = lambda _: Call("refuse")
    run = chat.say("try")
    assert run.error_codes == ["tool_failed", "tool_failed", "repeated_call", "repeated_call"]
    assert (site.effects(chat.user), len(model.requests)) == (["refuse"] * 2, 4)
    assert_stopped(chat, run, "loop_detected")


@pytest.mark.parametrize("cycle", [("refuse", "crash"), ("ping", "whoami"), ("ping",), ("no_such_tool",)])
def test_a_cycle_is_warned_of_and_then_ends_the_run(model, chat, cycle):
    names = itertools.cycle(cycle)
    model.respond = lambda _: Call(next(names))
    run = chat.say("go round")
    assert run.error_codes.count("repeated_call") == 2
    assert_stopped(chat, run, "loop_detected")


def test_a_model_that_heeds_the_warning_finishes(model, chat):
    model.add(*[Call("refuse")] * 3, "I give up on that.")
    assert chat.say("try").outcome == "success"


def test_the_step_limit_stops_a_run_in_the_users_language(model, open_chat):
    chat = open_chat("frugal")
    model.respond = lambda _: Call("add", {"a": len(model.requests), "b": 1})
    run = chat.say("数下去", forwardedProps={"locale": "zh-CN"})
    assert len(model.requests) == 3
    assert "步骤" in run.text
    assert_stopped(chat, run, "step_limit")


def test_budgets_span_an_approval(model, open_chat):
    chat = open_chat("frugal")
    model.add(Call("ping"), Call("pay", {"cents": 5}), Call("whoami"))
    assert_stopped(chat, chat.resume(approve(chat.say("go").interrupts[0])), "step_limit")


def test_calls_beyond_the_budget_do_not_run(site, model, open_chat):
    chat = open_chat("frugal")
    model.add(Reply(*(Call("add", {"a": a, "b": 0}) for a in range(6))))
    run = chat.say("add")
    assert sorted(site.effects(chat.user)) == [f"add {a} 0" for a in range(4)]
    assert_stopped(chat, run, "budget_exceeded")


def test_the_token_budget_stops_a_run(model, open_chat):
    chat = open_chat("frugal")
    model.add(Reply(Call("ping"), usage=(60_000, 1)))
    assert_stopped(chat, chat.say("ping"), "budget_exceeded")


@pytest.mark.parametrize(
    "slow", [lambda: Reply("Let me", Hold()), lambda: Call("wait")], ids=["model", "tool"]
)
def test_the_time_budget_stops_a_slow_model_or_tool(model, open_chat, slow):
    chat = open_chat("hurried")
    model.respond = lambda _: slow()
    assert_stopped(chat, chat.say("take your time"), "deadline_exceeded")


def test_an_early_answer_is_withheld_and_the_model_is_told_what_is_missing(model, open_chat):
    chat = open_chat("audited")
    model.add("Created! Next I will", Call("audit", {"ok": True}), Call("ping"), "All done.")
    run = chat.say("create it")
    assert (run.outcome, run.text) == ("success", "All done.")
    assert "Created" not in json.dumps([run.events, chat.history(), chat.get("timeline")])
    assert "call audit and get a result where `can_finish` is true" in model.requests[1].last_user_text
    assert "then call ping or search" in model.requests[1].last_user_text
    assert chat.guards() == [("finish", "withheld")]
    chat.assert_in_step()


def test_a_model_that_never_does_the_work_ends_as_incomplete(model, open_chat):
    chat = open_chat("audited")
    model.respond = lambda _: "Created!"
    run = chat.say("create it")
    assert "Created" not in run.text
    assert len(model.requests) == 3
    assert_stopped(chat, run, "incomplete")


def test_giving_up_is_an_honest_failure_in_the_models_own_words(model, open_chat):
    chat = open_chat("audited")
    model.add(Call("refuse"), "任务未完成（工具故障）：找不到订单。")
    run = chat.say("create it")
    assert (run.outcome, run.text) == ("task_failed", "任务未完成（工具故障）：找不到订单。")
    assert chat.history()["status"] == "failed"
