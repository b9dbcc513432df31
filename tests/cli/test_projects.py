import sys

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_cli.project.folders import (
    mismatches,
    project_agents,
    project_folders,
    project_toolsets,
    toolsets_for,
)
from sureloop_platform.agents.spec import Agent
from tests.cli.support import write


def toolset(name, tool="ping"):
    return f"""\
from sureloop import Toolset

tools = Toolset("{name}")

@tools.tool(effect="read")
def {tool}() -> str:
    return "{name}"
"""


def names(toolsets):
    return [toolset.name for toolset in toolsets]


def agents(*tools):
    return {"helper": Agent(instructions="Help.", tools=tools)}


def test_several_folders_join_even_with_files_of_one_name(tmp_path):
    for team in ("red", "blue"):
        write(tmp_path / team / f"agents/{team}.yaml", "instructions: Help.")
        write(tmp_path / team / "tools/orders.py", toolset(team))
    folders = project_folders([tmp_path / "red", tmp_path / "blue", tmp_path / "blue/../red"])
    assert list(project_agents(folders)) == names(project_toolsets(folders)) == ["red", "blue"]


def test_two_teams_cannot_share_the_name_of_an_agent_or_a_toolset(tmp_path):
    for team in ("red", "blue"):
        write(tmp_path / team / "agents/same.yaml", "instructions: Help.")
        write(tmp_path / team / "tools/orders.py", toolset("same"))
    for load in (project_agents, project_toolsets):
        with pytest.raises(SetupError, match=r"blue.*also called same\. Rename one"):
            load([tmp_path / "red", tmp_path / "blue"])


def test_a_tools_file_shadows_no_module_and_may_import_its_neighbours(tmp_path):
    write(tmp_path / "tools/_shared.py", toolset("dates"))
    source = "import calendar\nassert calendar.isleap(2024)\nfrom ._shared import tools\n"
    write(tmp_path / "tools/calendar.py", source)
    assert names(project_toolsets([tmp_path])) == ["dates"]
    assert sys.modules["calendar"].isleap(2024)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("x = 1\ndef broken(:\n", r"shop\.py, line 2: SyntaxError"),
        ("x = 1\n\n1 / 0\n", r"shop\.py, line 3: ZeroDivisionError"),
        ("from . import _broken\n", r"_broken\.py, line 2: IndentationError"),
        ("import _broken\n", r"shop\.py, line 1: .* `from \. import _broken`"),
        ("from tools._broken import x\n", r"shop\.py, line 1: .* `from \. import NAME`"),
    ],
)
def test_a_tools_file_that_fails_is_named_with_its_line(tmp_path, source, error):
    write(tmp_path / "tools/_broken.py", "x = 1\n  y = 2\n")
    write(tmp_path / "tools/shop.py", source)
    with pytest.raises(SetupError, match=error):
        project_toolsets([tmp_path])


def test_a_folder_with_only_tools_gets_the_bundled_agents_and_a_hint(tmp_path):
    write(tmp_path / "tools/shop.py", toolset("shop"))
    folders = project_folders([tmp_path])
    bundled = project_agents(folders)
    toolsets = toolsets_for(bundled, project_toolsets(folders))
    assert "assistant" in bundled
    assert names(toolsets) == ["shop", "calendar", "tables"]
    assert list(mismatches(bundled, toolsets)) == [
        "No agent uses toolset shop. Add `shop.*` to an agent's `tools`."
    ]


def test_the_current_folder_is_a_project_only_if_it_has_agents(tmp_path):
    write(tmp_path / "tools/release.py", "raise SystemExit")
    assert project_folders([]) == []
    write(tmp_path / "agents/helper.yml", "instructions: Help.")
    assert project_folders([]) == [tmp_path]


def test_a_folder_with_neither_agents_nor_tools_is_refused(tmp_path):
    with pytest.raises(SetupError, match="not a project folder"):
        project_folders([tmp_path])


@pytest.mark.parametrize("tool", ["calendar.*", "calendar.get_calendar_event", "get_calendar_event"])
def test_a_bundled_toolset_joins_only_when_named(tool):
    assert names(toolsets_for(agents(tool), [])) == ["calendar"]
    assert toolsets_for(agents("other"), []) == []


@pytest.mark.parametrize(("name", "wanted"), [("calendar", "calendar.*"), ("diary", "get_calendar_event")])
def test_a_projects_own_tools_replace_the_bundled_ones(tmp_path, name, wanted):
    write(tmp_path / "tools/own.py", toolset(name, "get_calendar_event"))
    own = project_toolsets([tmp_path])
    assert toolsets_for(agents(wanted), own) == own


def test_a_misspelt_tool_is_pointed_out():
    [said] = mismatches(agents("calender.*"), [])
    assert said.endswith("`calender.*`, which is not among the tools. Did you mean `calendar.*`?")
