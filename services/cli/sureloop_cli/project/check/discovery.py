"""Asking MCP servers for their tools, so that those can be checked like any others."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from sureloop.runtime.errors import SetupError
from sureloop.tools.toolset import Toolset
from sureloop_cli.project.check.findings import Findings

# On top of a runner's own wait, which a first `npx` or `uvx` often outlasts.
_PATIENCE_SECONDS = 20


def discover_tools(toolsets: Mapping[Toolset, Path], findings: Findings) -> set[str]:
    """Returns the names of the toolsets whose tools are still unknown."""
    asked = {toolset: path for toolset, path in toolsets.items() if toolset.discovers_tools}

    async def ask_all() -> list[bool]:
        return await asyncio.gather(*(_ask(toolset, path, findings) for toolset, path in asked.items()))

    # Or each finding would be printed twice.
    logging.disable()
    try:
        answered = asyncio.run(ask_all())
    finally:
        logging.disable(logging.NOTSET)
    return {toolset.name for toolset, known in zip(asked, answered, strict=True) if not known}


async def _ask(toolset: Toolset, path: Path, findings: Findings) -> bool:
    try:
        async with toolset.running():
            with suppress(TimeoutError):
                await asyncio.wait_for(toolset.discovered(), _PATIENCE_SECONDS)
            for remark in toolset.remarks:
                findings.add("warning", f"{path}: {remark}")
            for problem in toolset.problems:
                if toolset.available:
                    findings.add("error", f"{path}: {problem}")
                else:
                    # It may be reachable only from where the runner is deployed.
                    findings.add("warning", f"{path}: its tools were not checked. {problem}")
            return toolset.available
    except SetupError as error:
        findings.add("error", f"{path}: {error}")
        return False
