"""The real CrewAI and LangChain. `make test-frameworks` gives them an environment of their own."""

import os
import re
from importlib.util import find_spec

import pytest

from tests.harness import ROOT

collect_ignore_glob = [] if find_spec("crewai") and find_spec("langchain_core") else ["test_*.py"]

os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_TRACKING="true",
    CREWAI_TRACING_ENABLED="false",
    ANONYMIZED_TELEMETRY="false",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
)


@pytest.fixture
def serve(lite):
    async def serve(tool=None, **options):
        """Returns the tool's spec, and a function that calls it through a runner."""
        if tool is not None:
            lite.toolset.add(tool, **options)
        [spec], replica = lite.toolset.specs, await lite.start()
        return spec, lambda **arguments: replica.answer(lite.call(spec.name, arguments))

    return serve


@pytest.fixture
def manual():
    def example(package):
        page = (ROOT / "docs/guides/existing-tools.md").read_text()
        [source] = [block for block in re.findall(r"```python\n(.*?)```", page, re.S) if package in block]
        exec(source, names := {})
        return names

    return example
