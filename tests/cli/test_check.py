import pytest

from sureloop_cli.project.folders import BUNDLED, mismatches, project_agents, project_toolsets
from tests.cli.support import write
from tests.sdk.mcp.support import ODD_SERVER, listing


def toolset(name, *tools, options=""):
    declared = "".join(f"@tools.tool(effect='read')\ndef {tool}() -> str: ...\n" for tool in tools)
    options = f"untrusted=False, {options}"
    return f"import pathlib, sureloop\ntools = sureloop.Toolset({name!r}, {options})\n{declared}"


def revision(name, after, body="pass"):
    return (
        f"from alembic import op\nrevision, down_revision = {name!r}, {after!r}\ndef upgrade():\n    {body}\n"
    )


@pytest.fixture
def check(cli, tmp_path):
    def check(files, *options):
        for name, text in ({"tools/shop.py": toolset("shop", "audit", "save")} | files).items():
            write(tmp_path / name, text)
        result = cli("check", *options)
        return result.exit_code, result.stdout.splitlines()[:-1]

    return check


def test_the_bundled_project_is_sound(cli):
    result = cli("check", BUNDLED, "--strict")
    assert (result.exit_code, result.stdout) == (
        0,
        "Loaded 3 agents, 0 toolsets and 0 skills: 0 errors, 0 warnings.\n",
    )


def test_tools_that_do_not_say_what_they_trust_are_listed_and_fail_nothing(check):
    source = toolset("shop", "audit", "save").replace("untrusted=False, ", "")
    code, [note] = check(
        {"tools/shop.py": f"{source}tools.add(audit, name='said', untrusted=True)"}, "--strict"
    )
    assert (code, note.startswith("note: tools/shop.py"), "ask: audit, save." in note) == (0, True, True)


def test_every_mistake_is_reported_at_once(check):
    code, lines = check(
        {
            ".env": "SURELOOP_LEASE_SECONDS=soon",
            "agents/a.yaml": "instructions: Help.\ntols: []\non_busy: que",
            "agents/b.yaml": "{instructions: Help., tools: [shop.sav, mine.*], skills: [tone, polcy]}",
            "agents/b.yml": "instructions: Help.",
            "skills/policy/SKILL.md": "No front matter.",
            "skills/tone/SKILL.md": "---\nname: tone\n---\n",
            "tools/mine.py": "x = 1\ndef broken(:",
            "tools/other.py": "import no_such_library",
            "tools/twin.py": toolset("shop"),
        }
    )
    expected = [
        "SURELOOP_LEASE_SECONDS: ",
        "skills/policy/SKILL.md: it has no front matter.",
        "skills/tone/SKILL.md: it has no description.",
        "agents/a.yaml: `on_busy` cannot be 'que'. Did you mean `queue`?",
        "agents/a.yaml: `tols` is not a key. Did you mean `tools`?",
        "agents/b.yaml: there is no skills/polcy/SKILL.md. Did you mean `policy`?",
        "agents/b.yml: ",
        "tools/mine.py, line 2: SyntaxError",
        "tools/other.py, line 1: ModuleNotFoundError",
        "tools/twin.py: another toolset is also called shop.",
        "agents/b.yaml: toolset shop has no tool `sav`. Did you mean `save`?",
    ]
    assert code == 1
    assert [
        line.removeprefix("error: ")[: len(start)] for line, start in zip(lines, expected, strict=True)
    ] == expected


HOOKS = """
@tools.tool(effect="read")
def screen(text: str, strict: bool = True) -> None: ...
@tools.tool(effect="read")
def find(id: int) -> str: ...
@tools.tool
def pay() -> str: ...
"""


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("context: [shop.audit], checks: {input: screen, output: shop.screen}, claims: [tier]", []),
        ("context: [shop.audi, audit]", ["error: has no tool `audi`"]),
        ("context: [audit], checks: {output: [safety.redact]}", ["warning: nothing here serves"]),
        ("context: [pay]", ["error: in `context`, pay must be a `read` tool"]),
        ("context: [screen]", ["error: screen requires `text`"]),
        (
            "checks: {input: [find]}",
            ["error: find requires `id`", "error: find must take the argument `text`"],
        ),
        ("context: [audit], claims: [tier, plan]", ["warning: `claims` names plan,"]),
    ],
)
def test_context_tools_checks_and_claims_must_be_usable(check, keys, said):
    files = {".env": "SURELOOP_JWT_CLAIMS=tier", "tools/shop.py": toolset("shop", "audit") + HOOKS}
    _, lines = check(files | {"agents/a.yaml": f"{{instructions: Help., {keys}}}"})
    for line, (severity, words) in zip(lines, (it.split(": ") for it in said), strict=True):
        assert (line.startswith(severity), words in line) == (True, True), line


STAGES = (
    "stages: [{name: first, tools: [%s]}, {name: last, tools: [%s], finish: {requires: [{tool: audit}]}}]"
)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("tools: [shop.*, calendar.*], finish: {requires: [{tool: shop.audit, voided_by: save}]}", None),
        (
            "tools: [save, billing.*]",
            "warning: nothing here serves `billing.*`, so another team's runner must.",
        ),
        ("tools: [save, shpo.*]", "warning: Did you mean `shop.*`?"),
        ("tools: [save, schedule.*]", "warning: Did you mean `schedules.*`?"),
        ("tools: [save, billing.*], finish: {requires: [{tool: pay}]}", "warning: nothing here serves"),
        ("tools: []", "warning: no agent here uses toolset shop."),
        (
            "tools: [save], finish: {requires: [{tool: audit}]}",
            "error: requires `audit`, which the agent lacks",
        ),
        (
            "tools: [shop.*], finish: {requires: [{tool: audit, voided_by: sav}]}",
            "error: Did you mean `save`?",
        ),
        (STAGES % ("save", "save"), "error: requires `audit`, which stage `last` lacks"),
        (STAGES % ("audit", "save"), "warning: which stage `last` cannot call"),
    ],
)
def test_an_agent_is_held_against_the_tools(check, keys, said):
    code, lines = check({"agents/a.yaml": f"{{instructions: Help., {keys}}}"})
    if said is None:
        assert (code, lines) == (0, [])
        return
    [line], (severity, _, words) = lines, said.partition(": ")
    assert line.startswith(severity)
    assert words in line
    assert (code, check({}, "--strict")[0]) == (severity == "error", 1)


def test_a_tool_that_may_outlast_its_agents_run_is_reported(check):
    source = toolset("shop", "audit") + "@tools.tool(timeout=600)\ndef export() -> str: ...\n"
    agent = "{instructions: Help., tools: [shop.*], limits: {seconds: %d}}"
    assert check({"tools/shop.py": source, "agents/a.yaml": agent % 120}) == (
        0,
        [
            "warning: agents/a.yaml: `limits.seconds` is 120, which is below the `timeout` of `shop.export` "
            "(600 s), so a run may end during a call. Raise it above 600, or lower the timeout."
        ],
    )
    assert check({"tools/shop.py": source, "agents/a.yaml": agent % 900}) == (0, [])


def test_two_toolsets_may_not_offer_one_agent_the_same_name(check):
    files = {"tools/bank.py": toolset("bank", "save"), "agents/a.yaml": "{instructions: Help., tools: save}"}
    code, [line] = check(files)
    assert code == 1
    assert line.startswith("error: agents/a.yaml: Toolsets bank and shop each offer save")


def mcp_toolset(command, options=""):
    options = f"untrusted=True, {options}"
    return f"import sureloop\ntools = sureloop.McpToolset('remote', command={command!r}, {options})"


def test_an_mcp_servers_tools_are_judged_like_any_others(check, tmp_path):
    listing(tmp_path, "close_issue", "search", ("odd", {"$ref": "other.json"}))
    source = mcp_toolset(ODD_SERVER, "overrides={'close_isue': {'approval': 'always'}}")
    agent = "{instructions: Help., tools: [save, search, remote.serch]}"
    code, [override, schema, name] = check({"tools/remote.py": source, "agents/a.yaml": agent})
    assert code == 1
    assert override.startswith("error: tools/remote.py: Toolset remote: `overrides` names 'close_isue'")
    assert schema.startswith("error: tools/remote.py: Toolset remote: 'odd' is left out")
    assert name == "error: agents/a.yaml: toolset remote has no tool `serch`. Did you mean `search`?"


def test_the_tools_of_an_mcp_server_that_has_not_answered_are_not_judged(check):
    source = mcp_toolset(["./no-such-program"])
    agent = "{instructions: Help., tools: [save, remote.*, remote.a, b], finish: {requires: [{tool: c}]}}"
    assert check({"tools/remote.py": source, "agents/a.yaml": agent}, "--no-connect") == (0, [])
    code, [line] = check({})
    assert code == 0
    assert line.startswith("warning: tools/remote.py: its tools were not checked. The MCP server of")


def test_a_misplaced_skill_is_pointed_out(check):
    assert check({"skills/tone.md": ""}) == (
        0,
        ["warning: skills/tone.md: this is not loaded. A skill is skills/NAME/SKILL.md."],
    )


@pytest.mark.parametrize(
    ("second", "said"),
    [
        (revision("2", "1"), None),
        (revision("2", None), "error: tools/sql: the migrations have several heads, 1 and 2."),
        (revision("2", "9"), "error: tools/sql: Revision 9 referenced from"),
        (revision("1", None), "error: tools/sql: Revision 1 is present more than once"),
        ("def broken(:", "error: tools/sql/2.py, line 1: SyntaxError"),
        (revision("2", "1", "opp.execute('')"), "error: tools/sql/2.py, line 4: NameError"),
        (
            revision("2", "1", "op.execute('CREATE EXTENSION x')"),
            "warning: tools/sql/2.py, line 4: this fails on SQLite",
        ),
    ],
    ids=["sound", "heads", "gap", "twice", "syntax", "name", "dialect"],
)
def test_migrations_are_tried(check, second, said):
    source = toolset("db", "read", options="migrations=pathlib.Path(__file__).parent / 'sql'")
    _, lines = check({"tools/db.py": source, "tools/sql/1.py": revision("1", None), "tools/sql/2.py": second})
    assert [line[: len(said or "")] for line in lines] == ([said] if said else [])


@pytest.mark.parametrize("folder", ["other", "agents"])
def test_a_folder_with_nothing_to_check_fails(cli, tmp_path, folder):
    (tmp_path / folder).mkdir()
    assert cli("check").exit_code == 1


def test_an_agent_may_name_the_platforms_own_tools(check, tmp_path):
    def said_by_dev():
        return list(mismatches(project_agents([tmp_path]), project_toolsets([tmp_path])))

    _, [line] = check({"agents/a.yaml": "{instructions: Help., tools: [save, load_skill, read_result]}"})
    [note] = said_by_dev()
    assert "`load_skill`" in line
    assert "`load_skill`" in note
    assert check({"skills/tone/SKILL.md": "---\ndescription: How to sound.\n---\n"}) == (0, [])
    assert said_by_dev() == []


def test_a_tools_file_that_notepad_renamed_is_pointed_out(check):
    code, [line] = check({"tools/bank.py.txt": toolset("bank")})
    assert (code, line.split(": ")[:2]) == (0, ["warning", "tools/bank.py.txt"])


def test_a_trigger_without_its_secret_or_with_anothers_name_is_an_error(check):
    agent = (
        "instructions: Help.\ntools: shop.*\ntriggers: [{name: a, secret_env: UNSET, user: u, message: Hi}]"
    )
    code, lines = check({"agents/one.yaml": agent, "agents/two.yaml": agent})
    assert (code, len(lines)) == (1, 3)
    assert "has a trigger called a already" in lines[0]
    assert "the trigger a needs a secret, and UNSET is not set" in lines[1]
