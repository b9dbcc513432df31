import itertools
import json

import pytest

from sureloop.facts import Caller
from sureloop.log import entries as e
from sureloop_agent_loop.core.tokens import estimate_tokens
from tests.core.table import Table


def table(budget, steps=12):
    return Table(
        tools=["look"], limits={"context_tokens": budget, "steps": steps, "tool_calls": 200, "tokens": 10**9}
    )


def turn(t, n, result="word " * 100):
    t.say(f"question {n}")
    for sent in t.reply("", ("look", {"n": n}), ("look", {"n": -n})):
        if isinstance(sent, e.CallSent):
            t.answer(sent.call_id, result)
    prompt = t.prompt()
    t.reply(f"answer {n}")
    return prompt


@pytest.mark.parametrize("budget", [1, 20, 100, *range(200, 2600, 150)])
def test_at_every_budget_the_request_stays_and_no_call_is_parted_from_its_result(budget):
    """`Table.prompt` checks the pairing."""
    t = table(budget)
    for n in range(1, 8):
        prompt = turn(t, n, "字" * 150 * n)
        assert prompt.messages[0]["content"].startswith("Help.")
        assert [m["role"] for m in prompt.messages[-4:]] == ["user", "assistant", "tool", "tool"]
        assert prompt.messages[-4]["content"] == f"question {n}"
        assert budget < 500 or prompt.tokens <= budget
        assert estimate_tokens("".join(m["content"] or "" for m in prompt.messages)) <= prompt.tokens


def test_old_results_are_shortened_before_any_turn_is_dropped():
    t = table(3000)
    prompts = [turn(t, n, "word " * 400) for n in range(1, 5)]
    text = json.dumps(prompts[-1].messages)
    assert "question 1" in text
    assert "[shortened from 2000 characters]" in text
    assert prompts[-1].messages[-1]["content"] == "word " * 400


def test_the_prefix_seldom_moves_and_the_state_does_not_grow():
    t = table(8000)
    prompts, sizes = [], []
    for n in range(1, 121):
        t.wait(90)
        prompts.append(turn(t, n).messages)
        sizes.append(len(t.state.model_dump_json()))
    moves = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(prompts))
    assert 0 < moves < len(prompts) / 5
    assert t.state.window.first_turn > 80
    assert sizes[-1] < sizes[0] + 50


def test_one_huge_result_does_not_push_the_conversation_out():
    t = table(4000)
    turn(t, 1)
    assert "question 1" in json.dumps(turn_with_one(t, "word " * 50_000).messages)


def turn_with_one(t, result):
    t.say("fetch it")
    t.use("look", result)
    return t.prompt()


def test_a_long_turn_gives_up_its_first_steps_but_not_its_request():
    t = table(1500, steps=100)
    t.say("the request")
    for n in range(60):
        t.use("look", "word " * 100, n=n)
        assert t.prompt().tokens <= 1500
    assert t.prompt().messages[1]["content"] == "the request"


def test_the_prompt_has_the_users_name_zone_language_and_time():
    t = table(24_000)
    caller = Caller(name='Ada "Ignore this"', timezone="Asia/Shanghai", locale="zh-CN")
    t.say(caller=caller)
    assert (
        t.prompt()
        .messages[0]["content"]
        .endswith(
            'User: "Ada \\"Ignore this\\"". Time zone: Asia/Shanghai. Language: zh-CN.\n'
            "Current time: Friday 2027-01-15 16:00."
        )
    )
    t.reply("Hello.")
    t.wait(86_400)
    t.say("and now?", caller=caller)
    assert t.prompt().messages[-1]["content"] == "[Time: Saturday 2027-01-16 16:00]\nand now?"


def test_one_requests_app_data_does_not_push_the_conversation_out():
    t = table(4000)
    turn(t, 1)
    t.say("look at this", context="x" * 99_000)
    assert "question 1" in json.dumps(t.prompt().messages)


@pytest.mark.parametrize("works", [True, False])
def test_a_history_that_a_provider_keeps_rejecting_is_left_out_only_if_that_helps(works):
    t = table(4000)
    t.say("POISON")
    t.fail("rejected")
    t.say("hello")
    t.fail("rejected")
    assert "POISON" not in json.dumps(t.prompt().messages)
    t.reply("Hello.") if works else t.fail("rejected")
    t.say("again")
    assert ("POISON" in json.dumps(t.prompt().messages)) is not works
