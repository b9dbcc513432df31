import pytest

from sureloop import McpToolset
from sureloop.runtime.errors import SetupError
from sureloop.testing import ToolBench
from sureloop_cli.project.folders import mismatches
from sureloop_platform.agents.spec import Agent
from tests.sdk.mcp.support import odd_toolset


def reports(*patterns):
    agents = {"desk": Agent(instructions="Help.", tools=patterns)}
    return list(mismatches(agents, [McpToolset("notes", command=["notes"])]))


def test_a_name_that_an_mcp_server_may_turn_out_to_have_is_no_mismatch():
    assert reports("notes.*") == reports("notes.save") == reports("save") == []
    [unserved, unused] = reports("nots.*")
    assert "Did you mean `notes.*`?" in unserved
    assert "No agent uses toolset notes" in unused


def test_a_team_can_try_an_mcp_toolset_on_the_bench(tmp_path, monkeypatch):
    # A runner goes on without a server that is slow to start, and the bench must not.
    monkeypatch.setattr("sureloop.tools.mcp.connection.FIRST_TRY_SECONDS", 0)
    with ToolBench(odd_toolset(tmp_path, "git.search")) as bench:
        assert bench.call("git_search").content == "git.search ran"


def test_the_bench_refuses_an_mcp_toolset_that_has_problems(tmp_path):
    misspelt = odd_toolset(tmp_path, "close", overrides={"clos": {"approval": "always"}})
    with pytest.raises(SetupError, match="`overrides` names 'clos'"), ToolBench(misspelt):
        pass
    absent = McpToolset("notes", command=[tmp_path / "absent"])
    with pytest.raises(SetupError, match="toolset notes is unavailable"), ToolBench(absent):
        pass
