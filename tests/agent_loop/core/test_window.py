import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop.protocol.values import Caller
from sureloop_agent_loop.core.prompt.conversation import texts_of
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.values import Window
from tests.agent_loop.core.table import Table

SIZES = st.sampled_from([1, 300, 2000, 20_000])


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
        assert budget < 650 or prompt.tokens <= budget
        assert estimate_tokens("".join(m["content"] or "" for m in prompt.messages)) <= prompt.tokens


def test_old_results_are_shortened_before_any_turn_is_dropped():
    t = table(3400)
    prompts = [turn(t, n, "word " * 400) for n in range(1, 5)]
    text = json.dumps(prompts[-1].messages)
    assert "question 1" in text
    assert "[Shortened." in text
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
    t.say("look at this", context=json.dumps({"state": "x" * 99_000}))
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


def chatted(budget=24_000, **agent):
    t = Table(**{"tools": ["look"], "limits": {"context_tokens": budget}} | agent)
    for n in range(4):
        t.say(f"question {n}")
        t.reply(f"answer {n}")
    return t


def shown(t):
    return json.dumps(t.prompt().messages, ensure_ascii=False)


def offers_to_read(t):
    return "read_result" in [tool["function"]["name"] for tool in t.prompt().tools]


def test_on_default_settings_forty_steps_of_large_results_fit_and_each_is_seen_whole():
    t = Table()
    t.say("the request")
    for n in range(40):
        result = f"{n:04d} " * 4000
        t.use("look", result, n=n)
        assert t.prompt().messages[-1]["content"] == result
    assert len([m for m in t.prompt().messages if m["role"] == "tool"]) == 40
    t.reply("Done.")
    assert t.ending == "completed"


@pytest.mark.parametrize("tools", [["look"], []])
def test_a_long_message_is_shortened_can_be_read_back_and_costs_no_turn(tools):
    t, pasted = chatted(tools=tools), "START " + "word " * 19_890 + "END"
    t.say(pasted)
    for _ in range(2):
        assert all(part in shown(t) for part in ("question 0", "answer 0", "START", "END"))
        assert (offers_to_read(t), t.prompt().tokens <= 24_000) == (True, True)
        t.reply("Read.")
        t.say("what did it say?")
    hint, start = t.prompt().messages[9]["content"].split("\n")[:2]
    arguments = json.loads(re.search(r"\{.*\}", hint)[0])
    assert arguments["offset"] == len(start)
    assert texts_of(t.log)[arguments["call_id"]] == pasted


def test_a_message_that_fits_is_whole_and_needs_no_tool():
    t = chatted()
    t.say("word " * 12_000)
    assert (t.prompt().messages[-1]["content"], offers_to_read(t)) == ("word " * 12_000, False)


def test_many_large_results_or_arguments_in_one_reply_cost_no_turn():
    t = chatted(8000)
    t.say("fetch")
    for sent in t.reply("", *[("look", {"n": n, "text": "x" * 30_000}) for n in range(6)]):
        if isinstance(sent, e.CallSent):
            t.answer(sent.call_id, "line\n" * 5000 + "ERROR")
    assert ("answer 0" in shown(t), shown(t).count("ERROR"), t.prompt().tokens <= 8000) == (True, 6, True)
    t.reply("Done.")
    t.say("next")
    assert ("answer 0" in shown(t), t.prompt().tokens <= 8000) == (True, True)


def test_the_budget_is_no_more_than_the_model_takes_and_the_window_moves_back_afterwards():
    t = table(100_000)
    for n in range(1, 21):
        turn(t, n)
    t.model_takes = 2000
    assert turn(t, 21).tokens <= 2000
    assert t.state.window.first_turn > 15
    t.model_takes = None
    text = json.dumps(turn(t, 22).messages)
    assert ('"question 1"' in text, "Shortened" in text, t.state.window) == (True, False, Window())


def test_a_history_that_was_left_out_for_a_provider_does_not_come_back():
    t = chatted()
    for _ in range(2):
        t.say("hello")
        t.fail("content_refused")
    t.reply("Hello.")
    t.say("again")
    assert "question" not in shown(t)


@pytest.mark.parametrize("together", [False, True])
def test_a_skill_stays_whole_among_large_results(together):
    body = "Follow this rule. " * 300
    t = chatted(5000, loaded_skills=[{"name": "rules", "description": "Rules.", "body": body}])
    t.say("work")
    t.reply("", ("load_skill", {"name": "rules"}))
    calls = [("look", {"n": n}) for n in range(6)]
    for reply in [calls] if together else [[call] for call in calls]:
        for sent in t.reply("", *reply):
            if isinstance(sent, e.CallSent):
                t.answer(sent.call_id, sent.call_id * 200)
        assert (body in shown(t), t.prompt().tokens <= 5000) == (True, True)
    assert offers_to_read(t)
    assert shown(t).count("[Shortened. For the rest, call read_result") >= 4


def test_a_server_with_a_small_window_that_nobody_knows_is_found_by_shrinking():
    t = Table()
    t.say("word " * 19_000)
    while t.prompt().tokens > 4000:
        t.fail("context_length")
    t.reply("Read.")
    t.say("more")
    assert t.prompt().tokens <= 4000


@settings(derandomize=True, database=None, max_examples=25, deadline=None)
@given(
    st.integers(3000, 9000),
    st.lists(st.tuples(SIZES, st.lists(st.lists(SIZES, min_size=1, max_size=3), max_size=3)), max_size=5),
)
def test_whatever_the_sizes_the_prompt_fits_and_holds_the_request(budget, turns):
    t = table(budget)
    for number, (asked, steps) in enumerate(turns):
        t.say(f"request {number} " + "字" * asked)
        for sizes in steps:
            entries = t.reply("", *[("look", {"n": len(t.log) * 10 + n}) for n in range(len(sizes))])
            for sent, size in zip([x for x in entries if isinstance(x, e.CallSent)], sizes, strict=True):
                t.answer(sent.call_id, "word" * size)
        prompt = t.prompt()
        assert (
            estimate_tokens("".join(m["content"] or "" for m in prompt.messages)) <= prompt.tokens <= budget
        )
        assert f"request {number}" in shown(t)
        t.reply("Done.")
