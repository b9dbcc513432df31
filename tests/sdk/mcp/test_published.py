"""Published MCP servers, installed and run as a team would. None of the tools called here uses a network."""

import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from sureloop import McpToolset
from sureloop.testing import Call, DevServer, ToolBench
from sureloop_platform.catalog.vetting import vetted
from tests.cli.support import write
from tests.harness.waiting import until
from tests.system.teams.installs import UV, write_pins

pytestmark = pytest.mark.thorough

FROM_NPM = [
    f"@modelcontextprotocol/server-{name}@2026.8.31"
    for name in ("filesystem", "memory", "everything", "sequential-thinking")
]
FROM_PYPI = ["mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19"]
# With the libraries of its day. It does not start with today's, and fails unless `initialize` comes first.
SQLITE = ["mcp-server-sqlite==2025.4.25", "mcp==1.6.0", "pydantic==2.11.3"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Each server's program, by its short name."""
    folder = tmp_path_factory.mktemp("servers")
    run("npm", "install", "--prefix=.", "--ignore-scripts", "--no-audit", "--no-fund", *FROM_NPM, cwd=folder)
    for name, packages in (("new", ["--constraints", write_pins(folder), *FROM_PYPI]), ("old", SQLITE)):
        run(UV, "venv", "--python", sys.executable, name, cwd=folder)
        run(UV, "pip", "install", "--python", name, *packages, cwd=folder)
    found = folder.glob("*/*bin/mcp-server-*")
    return {path.name.removeprefix("mcp-server-"): str(path) for path in found}


@pytest.fixture
def serve(programs, tmp_path):
    @contextmanager
    def serve(name, *arguments, tools, **options):
        toolset = McpToolset(name, command=[programs[name], *arguments], cwd=tmp_path, **options)
        with ToolBench(toolset) as bench:
            assert (len(toolset.specs), vetted(toolset.specs)[1]) == (tools, [])
            yield bench

    return serve


def test_filesystem(serve, tmp_path):
    path = str(tmp_path / "list.txt")
    (tmp_path / "dot.png").write_bytes(b"\x89PNG")
    with serve("filesystem", tmp_path, tools=14) as bench:
        # The server marks both as destructive.
        assert bench.approve(bench.call("write_file", {"path": path, "content": "milk"})).error is None
        edit = {"path": path, "edits": [{"oldText": "milk", "newText": "eggs"}], "dryRun": None}
        assert "+eggs" in bench.approve(bench.call("edit_file", edit)).content
        assert bench.call("read_text_file", {"path": path, "head": None}).content == "eggs"
        picture = bench.call("read_media_file", {"path": str(tmp_path / "dot.png")})
        assert ([file.data for file in picture.files], list(picture.value)) == ([b"\x89PNG"], ["files"])
        assert f"{path}.lost" in bench.call("read_text_file", {"path": f"{path}.lost"}).content
        half = bench.call("edit_file", {"path": path, "edits": [{"oldText": "eggs"}]})
        assert half.value["error"]["message"] == "edits.0: 'newText' is a required property"


def test_memory(serve, tmp_path):
    zoe = {"name": "Zoë", "entityType": "person", "observations": ["Likes tea"]}
    with serve("memory", tools=9, env={"MEMORY_FILE_PATH": str(tmp_path / "{user}.jsonl")}) as bench:
        assert bench.call("create_entities", {"entities": [zoe]}).value == {"entities": [zoe]}
        assert bench.call("search_nodes", {"query": "tea"}).value == {"entities": [zoe], "relations": []}
        assert bench.call("read_graph", user="another").value["entities"] == []
        assert bench.approve(bench.call("delete_entities", {"entityNames": ["Zoë"]})).error is None
        assert bench.call("read_graph").value["entities"] == []


def test_everything(serve):
    with serve("everything", tools=14) as bench:
        assert "is 5" in bench.call("get-sum", {"a": 2, "b": 3}).content
        assert "humidity" in bench.call("get-structured-content", {"location": "Chicago"}).value
        assert [file.mime_type for file in bench.call("get-tiny-image").files] == ["image/png"]
        assert len(bench.call("get-resource-links", {"count": 2}).value["links"]) == 2
        assert len(bench.call("get-resource-reference", {"resourceType": "Blob"}).files) == 1
        slow = bench.call("trigger-long-running-operation", {"duration": 1, "steps": 2})
        assert (slow.error, bool(slow.progress)) == (None, True)
        asked = bench.call("trigger-elicitation-request")
        assert "User declined" in bench.answer(asked, None).content
        asked = bench.answer(bench.call("trigger-elicitation-request"), "Ann")
        while asked.asks:
            asked = bench.answer(asked, asked.choices[0])
        assert "Name: Ann" in asked.content


def test_sequential_thinking(serve):
    thought = {"thought": "First.", "thoughtNumber": 1, "totalThoughts": 2, "nextThoughtNeeded": True}
    with serve("sequential-thinking", tools=1) as bench:
        assert bench.call("sequentialthinking", thought | {"branchId": None}).value["thoughtNumber"] == 1
        assert bench.call("sequentialthinking", thought | {"thoughtNumber": 0}).error == "invalid_arguments"
        # It keeps its history in memory.
        calls = [bench.call("sequentialthinking", thought, user=user) for user in ("another", "tester")]
        assert [call.value["thoughtHistoryLength"] for call in calls] == [1, 2]


def test_git(serve, tmp_path):
    for arguments in (["init"], ["config", "user.name", "Ann"], ["config", "user.email", "ann@example.com"]):
        run("git", *arguments, cwd=tmp_path)
    (tmp_path / "list.txt").write_text("milk")
    repo = {"repo_path": str(tmp_path)}
    with serve("git", "--repository", tmp_path, tools=12) as bench:
        assert bench.call("git_add", repo | {"files": ["list.txt"]}).error is None
        assert bench.call("git_commit", repo | {"message": "Buy milk"}).error is None
        assert "Buy milk" in bench.call("git_log", repo | {"max_count": None, "end_timestamp": None}).content
        assert bench.call("git_show", repo | {"revision": "nowhere"}).error == "tool_failed"
    assert run("git", "log", "--format=%s", cwd=tmp_path) == "Buy milk\n"


def test_time(serve):
    noon = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    with serve("time", tools=2) as bench:
        assert "T21:00" in bench.call("convert_time", noon).value["target"]["datetime"]
        assert "Invalid timezone" in bench.call("get_current_time", {"timezone": "Mars"}).content


def test_sqlite(serve, tmp_path):
    with serve("sqlite", "--db-path", tmp_path / "shop.db", tools=6) as bench:
        assert bench.call("create_table", {"query": "CREATE TABLE items (name TEXT)"}).error is None
        assert bench.call("write_query", {"query": "INSERT INTO items VALUES ('milk')"}).error is None
        assert bench.call("read_query", {"query": "SELECT name FROM items"}).content == "[{'name': 'milk'}]"


def test_an_agent_uses_several_under_dev_and_the_gateway_says_what_is_wrong(programs, tmp_path):
    (data := tmp_path / "data").mkdir()
    commands = {
        "folder": [programs["filesystem"], str(data)],
        "times": [programs["time"]],
        "db": [programs["sqlite"], "--db-path", str(data / "shop.db")],
        "demo": [programs["everything"]],
        "lost": [programs["filesystem"], str(tmp_path / "absent")],
    }
    source = "".join(
        f"{name} = McpToolset({name!r}, command={command!r}, defaults={{'approval': 'never'}})\n"
        for name, command in commands.items()
    )
    write(tmp_path / "tools/servers.py", f"from sureloop import McpToolset\n{source}")
    agent = "{instructions: Help., tools: [folder.*, times.*, db.*, demo.*]}"
    write(tmp_path / "agents/desk.yaml", agent)
    calls = [
        Call("write_file", {"path": str(data / "list.txt"), "content": "milk"}),
        Call("get_current_time", {"timezone": "UTC"}),
        Call("list_tables", {}),
        Call("get-sum", {"a": 2, "b": 3}),
    ]
    with DevServer(tmp_path) as server:
        headers = {"Authorization": f"Bearer {server._token({}, 'ann', ['*'])}"}

        def problems():
            return httpx.get(f"{server.url}/v1/tools", headers=headers).json()["problems"]

        until(lambda: "has not answered" not in str(problems()))
        [down, left_out] = problems()
        with server.chat("desk", *calls, "Done.") as chat:
            turn = chat.send("Go.")
        with server.chat("desk", Call("trigger-elicitation-request"), "Thanks.") as chat:
            assert chat.send("Ask me.").questions[0].asks.startswith("demo asks: ")
            filled = chat.answer("Ann")
            while filled.questions:
                filled = chat.answer(filled.questions[0].choices[0])
    assert (filled.text, "Name: Ann" in filled.calls[0].content) == ("Thanks.", True)
    assert [(call.name, call.error) for call in turn.calls] == [(call.name, None) for call in calls]
    assert (turn.text, (data / "list.txt").read_text()) == ("Done.", "milk")
    assert "toolset lost is unavailable" in down
    assert "None of the specified directories are accessible" in down
    assert "'simulate-research-query' is left out" in left_out
