"""Cases from the core's test driver, through their files and back."""

from pathlib import Path

import yaml

from sureloop_cli.evals.run import replayed
from sureloop_cli.evals.threads import Project
from sureloop_platform.cases.files import case_from, case_text
from sureloop_platform.cases.recording import Logs, case_of
from tests.agent_loop.core.table import TOOLS
from tests.agent_loop.core.team import agents_of


def recorded(table):
    def below(member):
        for call_id, child in member.children.items():
            yield call_id, child.log
            yield from below(child)

    return yaml.safe_load(case_text(case_of(Logs(table.log, dict(below(table))), TOOLS)))


def play(case, toolsets=TOOLS, **files):
    """The first difference, or an empty text."""
    project = Project(agents_of(**(files or {"agent": {}})), toolsets)
    result = replayed("case", case_from(case, Path("case.yaml")), project)
    return "" if result.outcome == "passed" else result.detail
