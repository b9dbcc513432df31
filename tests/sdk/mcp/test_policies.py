import re

import pytest

from sureloop import Ask, McpToolset
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop.tools.runner.calls import needs_database
from tests.sdk.bench import gist
from tests.sdk.mcp.support import odd_toolset


async def test_defaults_overrides_and_only_decide_what_is_offered(lite, tmp_path):
    def if_large(ctx, args):
        return Ask(f"Pay {args.cents}?") if args.cents > 100 else None

    cents = {"properties": {"cents": {"type": "integer", "default": 500}}}
    lite.toolset = odd_toolset(
        tmp_path,
        *("find", ("bank.pay", cents), "wipe"),
        only=["find", "bank.pay"],
        defaults={"effect": "read", "timeout": 5},
        untrusted=True,
        overrides={"bank.pay": {"name": "pay", "effect": "write", "untrusted": False, "approval": if_large}},
    )
    replica = await lite.start()
    assert [(spec.name, spec.effect, spec.untrusted, spec.timeout) for spec in lite.toolset.specs] == [
        ("pay", "write", False, 5),
        ("find", "read", True, 5),
    ]
    assert gist(await replica.answer(lite.call("pay", {"cents": 100}))) == "bank.pay ran"
    assert (await replica.answer(lite.call("pay"))).message == "Pay 500?"


HINTED = [
    {"name": "plain"},
    {"name": "wipe", "annotations": {"destructiveHint": True}},
    {"name": "both", "annotations": {"destructiveHint": True, "readOnlyHint": True}},
    {"name": "add", "annotations": {"readOnlyHint": False, "idempotentHint": False}},
    {"name": "meek", "annotations": {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True}},
]


async def test_a_destructive_tool_asks_at_its_first_call_and_another_does_not(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, *HINTED)
    replica = await lite.start()
    said = [gist(await replica.answer(lite.call(name))) for name in ("wipe", "both", "add")]
    assert said == ["question", "question", "add ran"]
    assert gist(await replica.answer(lite.call("wipe", approved=True))) == "wipe ran"


ASKS, WRITES, READS = ("write", "always"), ("write", "if_untrusted"), ("read", "never")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"meek": WRITES, "plain": WRITES, "wipe": ASKS}),
        ({"defaults": {"effect": "idempotent"}}, {"add": WRITES, "wipe": ("idempotent", "always")}),
        (
            {"defaults": {"effect": "read"}, "overrides": {"plain": {"effect": "write"}}},
            {"meek": READS, "add": WRITES, "wipe": ASKS},
        ),
        ({"defaults": {"effect": "read"}}, {"plain": READS, "add": None, "wipe": None}),
        (
            {"overrides": {"both": {"effect": "read"}, "wipe": {"approval": "if_untrusted"}}},
            {"both": READS, "wipe": WRITES},
        ),
    ],
)
async def test_hints_only_tighten_and_a_word_on_one_tool_beats_them(tmp_path, options, expected):
    async with (toolset := odd_toolset(tmp_path, *HINTED, **options)).running():
        offered = {spec.name: (spec.effect, spec.approval) for spec in toolset.specs}
        assert {name: offered.get(name) for name in expected} == expected
        assert ("'wipe' is left out" in str(toolset.remarks)) == (expected["wipe"] is None)


async def test_every_odd_name_becomes_one_that_a_model_can_call(lite, tmp_path):
    names = ["a.b", "a/b", "a_b", "git hub.search", "3d", "查询", "删除", "x" * 80, "x" * 81, ""]
    lite.toolset = odd_toolset(tmp_path, *names, "a_b", defaults={"effect": "read"})
    replica = await lite.start()
    reached = {ours: gist(await replica.answer(lite.call(ours))) for ours in lite.toolset.tools}
    assert sorted(reached.values()) == sorted(f"{name} ran" for name in names)
    assert [reached[ours] for ours in ("a_b", "git_hub_search", "tool_3d")] == [
        "a_b ran",
        "git hub.search ran",
        "3d ran",
    ]


async def test_a_misspelt_name_is_reported_and_its_tool_does_not_run_unguarded(tmp_path, caplog):
    overrides = {"delete_fle": {"approval": "always"}, "lookk": {"effect": "read"}}
    toolset = odd_toolset(tmp_path, "delete_file", "look", overrides=overrides)
    async with toolset.running():
        assert list(toolset.tools) == ["look"]
        assert [re.findall(r"'(\w+)'", problem) for problem in toolset.problems] == [
            ["delete_fle", "delete_file"],
            ["lookk", "look"],
        ]
        assert all(problem in caplog.text for problem in toolset.problems)
    async with (toolset := odd_toolset(tmp_path, "look", only=["loook"])).running():
        assert "`only` names 'loook'" in toolset.problems[0]


async def test_a_bad_schema_costs_only_its_own_tool(tmp_path):
    (tmp_path / "other.json").write_text('{"type": "string"}')
    local = {"$defs": {"n": {"type": "integer"}}, "properties": {"n": {"$ref": "#/$defs/n"}}}
    toolset = odd_toolset(
        tmp_path,
        ("good", local),
        ("fetches", {"properties": {"a": {"$ref": (tmp_path / "other.json").as_uri()}}}),
        ("invalid", {"properties": {"a": {"type": "text"}}}),
        ("huge", {"description": "x" * 520_000}),
    )
    async with toolset.running():
        assert list(toolset.tools) == ["good"]
        assert re.search("fetches.*outside.*huge.*`only`.*invalid.*not valid", " ".join(toolset.problems))
        with pytest.raises(InvalidArguments, match=r"^n: 'x' is not of type 'integer'"):
            toolset.tools["good"].signature.parse('{"n": "x"}')


async def test_patterns_are_checked_without_backtracking(tmp_path):
    patterns = {"slow": "^(a+)+$", "word": r"^\p{L}+$", "ahead": "^(?!-)"}
    schema = {"properties": {name: {"pattern": pattern} for name, pattern in patterns.items()}}
    async with (toolset := odd_toolset(tmp_path, ("find", schema))).running():
        parse = toolset.tools["find"].signature.parse
    assert parse('{"word": "é", "ahead": "x"}') == {"word": "é", "ahead": "x"}
    for arguments in (f'{{"slow": "{"a" * 99}!"}}', '{"word": "1"}', '{"n": NaN}', "[]"):
        with pytest.raises(InvalidArguments):
            parse(arguments)


@pytest.mark.parametrize(
    ("options", "needed"),
    [
        ({}, True),
        ({"defaults": {"effect": "read"}}, False),
        ({"defaults": {"effect": "read"}, "overrides": {"pay": {"effect": "write"}}}, True),
        ({"only": ["find"], "overrides": {"find": {"effect": "read"}}}, False),
    ],
)
def test_whether_it_needs_a_ledger_is_known_before_it_connects(options, needed):
    assert needs_database(McpToolset("odd", command=["odd"], **options)) == needed


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"command": None}, "either `command` or `url`"),
        ({"url": "https://a"}, "either `command` or `url`"),
        ({"command": "npx odd"}, "`command` is a list"),
        ({"command": None, "url": "odd.test/s3cr3t"}, "starts with http"),
        ({"command": None, "url": "https://a", "env": {"A": "s3cr3t"}}, "go with `command`"),
        ({"command": None, "url": "https://a", "headers": {"A": "s3cr3t\r\nB: c"}}, "HTTP does not allow"),
        ({"headers": {"A": "s3cr3t"}}, "go with `url`"),
        ({"env": {"API_KEY": None}}, "API_KEY is NoneType"),
        ({"shared": "no"}, "True or False"),
        ({"shared": True, "cwd": "{user}"}, "no one user's"),
        ({"sessions": 0}, "above 0"),
        ({"idle_seconds": None}, "above 0"),
        ({"only": "find"}, "`only` is a list"),
        ({"defaults": {"name": "all"}}, "go in `overrides`"),
        ({"defaults": {"effect": "reads"}}, "effect is read"),
        ({"overrides": {"pay": {"aproval": "always"}}}, "pay: there is no option `aproval`"),
        ({"overrides": {"pay": {"transactional": True}}}, "cannot be transactional"),
    ],
)
def test_a_mistake_in_the_configuration_shows_at_import(options, rule):
    with pytest.raises((ValueError, TypeError), match=rule) as raised:
        McpToolset("odd", **{"command": ["odd"]} | options)
    assert "s3cr3t" not in str(raised.value)
