import json

import pytest

from sureloop.protocol.values import Caller, FrontendTool, ToolSpec
from sureloop_agent_loop.core.builtins.search_tools import Listing, ranked
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import NUMBER, TOOLS, Table

BUILT_IN = ["read_result", "search_tools"]


def tool(name, description="", **more):
    return ToolSpec(name=name, description=description, parameters=NUMBER, effect="read", **more)


def crowded(count=500, words=5, **agent):
    t = Table(tools=["crm.*", "hr.*"], **agent)
    crm = tuple(tool(f"get_field_{n}", f"Get field{n} of a record. " * words) for n in range(count))
    hr = (
        tool("list_holidays", "List the public holidays."),
        tool("apply_leave", "为员工提交请假申请。"),
        tool("list_salaries", "List what employees are paid.", scopes=("payroll",)),
    )
    t.change(toolsets={"crm": crm, "hr": hr, "secret": (tool("list_launch_codes"),)})
    t.say()
    return t


def listed(t):
    return [tool["function"]["name"] for tool in t.prompt().tools]


def search(t, query):
    t.reply("", ("search_tools", {"query": query}))
    return t.prompt().messages[-1]["content"]


@pytest.mark.parametrize(("count", "words"), [(500, 1), (130, 1), (80, 50)])
def test_many_tools_give_way_to_a_search_and_the_conversation_stays(count, words):
    t = crowded(count, words)
    assert listed(t) == BUILT_IN
    assert f"crm ({count}), hr (2)" in t.prompt().tools[-1]["function"]["description"]
    t.use("get_field_7", "word " * 4000)
    t.reply("Done.")
    t.say("and now?")
    assert [m["content"] for m in t.prompt().messages[1:]] == [
        "hello",
        None,
        "word " * 4000,
        "Done.",
        "and now?",
    ]


@pytest.mark.parametrize(
    ("setting", "count", "searches"), [("auto", 40, False), (True, 1, True), (False, 500, False)]
)
def test_an_agent_may_choose(setting, count, searches):
    names = listed(crowded(count, tool_search=setting))
    assert (names == BUILT_IN) if searches else (len(names) == count + 2)


def test_tools_that_fill_the_budget_still_leave_room_for_the_conversation():
    t = crowded(tool_search=False, limits={"context_tokens": 8000})
    t.reply("Hello.")
    t.say("and now?")
    assert len(t.prompt().messages) == 4


def test_a_small_model_is_given_its_few_tools_though_they_take_over_a_fifth():
    t = crowded(4, words=30)
    t.model_takes = 3500
    assert len(listed(t)) == 6


def test_what_is_found_is_added_at_the_end_and_stays_in_later_turns():
    t = crowded()
    lists = [t.prompt().tools]
    for query in ("holiday", "我要请假", "holidays", "get_field_417"):
        search(t, query)
        lists.append(t.prompt().tools)
        assert lists[-1][: len(lists[-2])] == lists[-2]
    assert listed(t)[:5] == [*BUILT_IN, "list_holidays", "apply_leave", "get_field_417"]
    assert t.use("apply_leave") is None
    t.reply("Done.")
    t.say("more")
    assert t.prompt().tools == lists[-1]


@pytest.mark.parametrize("query", ["list", "list_salaries", "hr", "employees paid", "launch codes", "zzz"])
def test_a_tool_that_the_caller_may_not_use_is_never_named(query):
    t = crowded(tool_search=True, count=3)
    shown = search(t, query) + json.dumps(t.prompt().tools) + t.of(e.CallFinished)[-1].outcome.content
    assert ("list_salaries" in shown, "list_launch_codes" in shown) == (False, False)


def test_a_found_tool_goes_when_its_scope_does():
    t = crowded()
    t.reply("Hello.")
    t.say(caller=Caller(scopes=("payroll",)))
    search(t, "salary")
    assert listed(t)[-1] == "list_salaries"
    t.reply("Found.")
    t.say()
    assert listed(t) == BUILT_IN


@pytest.mark.parametrize("budget", [4000, 100_000])
def test_found_tools_stay_within_their_share_and_the_latest_are_always_listed(budget):
    t = crowded(limits={"context_tokens": budget})
    for start in [*range(0, 200, 8), 0]:
        search(t, " ".join(f"field{n}" for n in range(start, start + 8)))
        found = json.loads(t.of(e.CallFinished)[-1].outcome.content)["found"]
        assert len(found) == 8
        assert set(found) <= set(listed(t))
        assert (len(listed(t)) <= 128, t.prompt().tokens <= budget) == (True, True)


def test_one_requests_many_frontend_tools_hide_neither_the_agents_nor_the_conversation():
    t = Table()
    t.say("first")
    t.reply("Hello.")
    many = [
        FrontendTool(name=f"ui{n}", description=f"Open panel{n}. " * 70, parameters=NUMBER)
        for n in range(100)
    ]
    t.say(tools=tuple(many))
    assert listed(t) == [spec.name for spec in TOOLS["shop"] if not spec.scopes] + BUILT_IN
    assert t.prompt().messages[1]["content"] == "first"
    search(t, "panel42")
    assert listed(t)[-1] == "ui42"


def test_a_definition_too_large_to_list_comes_as_a_result():
    t = Table(tools=[], limits={"context_tokens": 24_000})
    t.say(tools=(FrontendTool(name="draw", description="Draws. " * 15_000 + "LAST", parameters=NUMBER),))
    result = search(t, "draw")
    assert (listed(t)[-1], "LAST" in result, "call read_result" in result) == ("draw", True, True)
    assert t.prompt().tokens <= 24_000


def test_a_frontends_tool_is_renamed_for_the_model_alone():
    t = Table(tools=[])
    names = ["ui.showMap", "ui/showMap", "显示地图", "显示图表", "3d"]
    t.say(tools=tuple(FrontendTool(name=name, parameters=NUMBER) for name in names))
    aliases = listed(t)
    assert (aliases[0], len(set(aliases))) == ("ui_showMap", 5)
    for alias in aliases:
        tool(alias)  # It raises for a name that providers refuse.
    t.reply("", *aliases)
    assert ([call.name for call in t.state.turn.calls], len(t.of(e.FrontendAsked))) == (names, 5)
    t.say("never mind")
    assert [call["function"]["name"] for call in t.prompt().messages[2]["tool_calls"]] == aliases


LISTINGS = [
    Listing("github", "createIssue", "Open a new issue in a GitHub repository."),
    Listing("github", "list_branches", "List the branches of a repository."),
    Listing("files", "read_text_file", "Read the contents of a file."),
    Listing("files", "list_directory", "List the files in a directory."),
    Listing("shop", "refund", "为订单办理退款。"),
    Listing("shop", "track", "查询订单的物流信息。"),
]


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("creating issues", "createIssue"),
        ("which directories are there", "list_directory"),
        ("BRANCH", "list_branches"),
        ("files.read_text_file", "read_text_file"),
        ("退款", "refund"),
        ("帮我查一下物流", "track"),
        ("ｒｅｆｕｎｄ订单", "refund"),
    ],
)
def test_a_tool_is_found_by_its_name_or_description(query, best):
    assert ranked(query, LISTINGS)[0] == best


@pytest.mark.parametrize(
    "forms",
    [
        "holiday holidays",
        "setting settings",
        "deploy deployed deploying",
        "address addresses",
        "copy copies copied",
    ],
)
def test_each_form_of_a_word_finds_the_others(forms):
    listings = [Listing("set", f"t{n}", word) for n, word in enumerate(forms.split())]
    assert {len(ranked(word, listings)) for word in forms.split()} == {len(listings)}


def test_a_toolsets_name_finds_its_tools_and_other_words_find_none():
    assert (set(ranked("Shop", LISTINGS)), ranked("weather", LISTINGS)) == ({"refund", "track"}, [])
