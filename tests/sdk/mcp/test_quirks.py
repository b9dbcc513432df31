"""A server's sloppiness costs at most the tool concerned, and the catalog says why."""

import json
import random
import sys

import pytest

from sureloop import McpToolset
from tests.harness.ports import until
from tests.sdk.bench import gist, message
from tests.sdk.mcp.support import catalog_of, error, lines, listing, odd_toolset, result, text

READS = {"effect": "read"}


def offered(catalog):
    return [spec.name for spec in catalog.toolsets["odd"]]


@pytest.mark.parametrize("habit", ["strict", "sloppy"])
async def test_a_server_with_odd_habits_is_served(lite, tmp_path, habit):
    (tmp_path / habit).touch()
    lite.toolset = odd_toolset(tmp_path, *"abcde")
    replica = await lite.start()
    assert (list(lite.toolset.tools), lite.toolset.problems, lite.toolset.remarks) == (list("abcde"), [], [])
    assert gist(await replica.answer(lite.call("e"))) == "e ran"


async def test_an_odd_entry_is_mended_or_left_out_with_a_reason(lite, tmp_path):
    mended = [
        {"name": "empty", "inputSchema": {}},
        {"name": "absent"},
        {"name": "nulls", "description": None, "inputSchema": {"properties": None, "required": None}},
        {"name": "trimmings", "description": 7, "inputSchema": None, "annotations": [], "icons": "none"},
        {"name": "output", "inputSchema": {"properties": {"a": True}}, "outputSchema": {"type": "list"}},
        {"name": "wordy", "description": "x" * 600_000},
        {"name": "twice", "description": "First."},
    ]
    lost = [
        {"name": "twice", "description": "Second."},
        {"name": "prose", "inputSchema": "a path"},
        {"name": "list", "inputSchema": {"type": "array"}},
        {"name": "dangling", "inputSchema": {"properties": {"a": {"$ref": "#/$defs/A"}}}},
        {"name": "task", "execution": {"taskSupport": "required"}},
        {"description": "No name."},
        None,
    ]
    lite.toolset = odd_toolset(tmp_path, *mended, *lost)
    replica = await lite.start()
    catalog = await catalog_of(replica)
    assert offered(catalog) == sorted(tool["name"] for tool in mended)
    for name in offered(catalog):
        assert gist(await replica.answer(lite.call(name))) == f"{name} ran"
    described = {spec.name: spec.description for spec in catalog.toolsets["odd"]}
    assert (described["twice"], len(described["wordy"])) == ("First.", 16_000)
    assert [problem.removeprefix("Toolset odd: ") for problem in catalog.problems()] == [
        "'dangling' is left out, because its schema's reference '#/$defs/A' leads nowhere.",
        "'list' is left out, because its schema does not describe an object.",
        "'prose' is left out, because its schema is not a JSON object.",
        "'task' is left out, because it runs only as an MCP task, which is not supported.",
        "'twice' is listed twice, in different ways. The first is used.",
        "'wordy' has its description cut to 16,000 characters. Write one in `overrides`.",
        "the server lists tools without a name (2). They are left out.",
    ]

    listing(tmp_path, "empty")
    await replica.answer(lite.call("empty", {"do": "change"}))
    await until(lambda: (offered(catalog), catalog.problems()) == (["empty"], []))


async def test_a_result_is_delivered_even_if_it_breaks_its_own_output_schema(lite, tmp_path):
    promise = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
    lite.toolset = odd_toolset(tmp_path, {"name": "ship", "outputSchema": promise})
    replica = await lite.start()
    for arguments, expected in [({}, "ship ran"), (result(structuredContent={"id": "x"}), '{"id":"x"}')]:
        assert gist(await replica.answer(lite.call("ship", arguments))) == expected


async def test_an_error_has_both_its_text_and_its_data_and_neither_twice(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship")
    replica = await lite.start()
    for content, expected in [
        ([text("Too heavy.")], 'Too heavy.\n{"limit":5}'),
        ([text('{"limit": 5}')], '{"limit":5}'),
        ([], '{"limit":5}'),
    ]:
        failure = result(*content, structuredContent={"limit": 5}, isError=True)
        assert message(await replica.answer(lite.call("ship", failure))) == expected


@pytest.mark.parametrize(
    ("ending", "code"),
    [(result(text("Not shipped.")), None), (error(-32603, "Not shipped."), "tool_failed")],
)
async def test_a_question_is_declined_and_the_model_is_told_why(lite, tmp_path, ending, code):
    lite.toolset = odd_toolset(tmp_path, "ship")
    replica = await lite.start()
    outcome = await replica.answer(lite.call("ship", {"do": "ask", **ending}))
    assert (outcome.error, lines(tmp_path / "answers")) == (code, ["decline"])
    for words in ("Not shipped", "Really ship?", "nobody can answer"):
        assert words in outcome.content
    assert gist(await replica.answer(lite.call("ship"))) == "ship ran"


async def test_a_question_that_may_be_another_calls_is_not_quoted(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship", shared=True)
    replica = await lite.start()
    await replica.send(lite.call("ship", {"do": "hold"}))
    await until(lambda: lines(tmp_path / "calls"))
    running = lite.toolset._connection._calls.running
    await replica.send(asking := lite.call("ship", {"do": "ask"}))
    await until(lambda: len(running) == 2)
    await replica.send(lite.call("ship"))
    await until(lambda: len(running) == 3)
    (tmp_path / "gate").touch()
    said = gist(await replica.reply(asking))
    assert "during this call or another" in said
    assert "Really ship?" not in said


async def test_500_tools_that_exceed_an_event_are_all_offered(lite, tmp_path):
    chance = random.Random(1)
    words = [chance.randbytes(3).hex() for _ in range(300)]
    tools = [{"name": f"t{n:03}", "description": " ".join(chance.choices(words, k=220))} for n in range(500)]
    assert len(json.dumps(tools)) > 750_000
    lite.toolset = odd_toolset(tmp_path, *tools, defaults=READS)
    replica = await lite.start()
    catalog = await catalog_of(replica)
    await until(lambda: len(catalog.toolsets["odd"]) == 500)
    assert (catalog.toolsets["odd"], catalog.problems()) == (lite.toolset.specs, [])
    assert gist(await replica.answer(lite.call("t499"))) == "t499 ran"


async def test_of_tools_that_cannot_all_be_announced_only_the_largest_are_left_out(lite, tmp_path):
    chance = random.Random(1)
    large = [(f"large{n}", {"description": chance.randbytes(55_000 + n).hex()}) for n in range(7)]
    lite.toolset = odd_toolset(tmp_path, *large, "small")
    catalog = await catalog_of(await lite.start())
    await until(lambda: catalog.toolsets["odd"])
    assert offered(catalog) == ["large0", "large1", "large2", "large3", "large4", "small"]
    assert [problem.split("'")[1] for problem in catalog.problems()] == ["large5", "large6"]


async def test_the_catalog_says_why_a_server_is_down_until_it_is_up(lite, tmp_path):
    (tmp_path / "down").touch()
    catalog = await catalog_of(await lite.start(odd_toolset(tmp_path, "ship", env={"API_KEY": "hunter2"})))
    [problem] = catalog.problems()
    assert "toolset odd is unavailable" in problem
    assert problem.endswith("The key [secret] was refused.")
    assert catalog.offline() == {"odd"}
    (tmp_path / "down").unlink()
    await until(lambda: (offered(catalog), catalog.problems(), catalog.offline()) == (["ship"], [], set()))


async def test_the_reason_holds_nothing_that_may_be_a_secret(tmp_path):
    (tmp_path / "server.py").write_text(
        "import sys\n"
        "own = 'ghp_0123456789abcdefghijkl', 'postgres://app:hunter2@db'\n"
        "given = [word.rpartition('=')[2] for word in sys.argv[1:]]\n"
        "print('Error: refused', *given, *own, '\\n  at main\\nNode.js v20', file=sys.stderr)"
    )
    command = [sys.executable, "-IS", "server.py", "--token", "abcd", "--key=efgh", "open-sesame"]
    async with (toolset := McpToolset("odd", command=command, cwd=tmp_path)).running():
        [problem] = toolset.problems
    assert problem.endswith("refused --token [secret] [secret] [secret] [secret] postgres://[secret]@db")
    server = McpToolset("odd", url="https://mcp.test/s/open-sesame/mcp")._server
    assert server.masks.hide_in_problem("No route /s/open-sesame/mcp") == "No route /s/[secret]/mcp"
