"""A project folder: `agents/NAME.yaml` and `tools/*.py`."""

import difflib
import hashlib
import importlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType

from sureloop.runtime.errors import SetupError
from sureloop.tools.sources import failing_line, misencoded
from sureloop.tools.toolset import Toolset
from sureloop_agent_loop.core.builtins.load_skill import LOAD_SKILL
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT
from sureloop_agent_loop.core.builtins.search_tools import SEARCH_TOOLS
from sureloop_platform.agents.files import load_agents
from sureloop_platform.agents.own_tools import ASK_USER, HAND_TO_STAFF, OWN_TOOLSET_OF, OWN_TOOLSETS
from sureloop_platform.agents.spec import Agent

BUNDLED = Path(__file__).parents[1] / "bundled"
PACKAGE_PREFIX = "sureloop_project_"


def project_folders(given: Sequence[Path]) -> list[Path]:
    """Without `--dir`, the current folder if it has agents. Many a repository has an unrelated `tools/`."""
    for folder in given:
        if not ((folder / "agents").is_dir() or (folder / "tools").is_dir()):
            raise SetupError(f"{folder} is not a project folder: it holds neither agents/ nor tools/.")
    here = [Path.cwd()] if any(Path("agents").glob("*.[yY]*[mM][lL]*")) else []
    return list(dict.fromkeys(folder.resolve() for folder in given)) or here


def project_agents(folders: Sequence[Path]) -> dict[str, Agent]:
    return load_agents(folders) or load_agents([BUNDLED])


def project_toolsets(folders: Iterable[Path]) -> list[Toolset]:
    found: dict[str, Toolset] = {}
    for path in tool_files(folders):
        collect_toolsets(path, found)
    return list(found.values())


def tool_files(folders: Iterable[Path]) -> list[Path]:
    return [path for folder in folders for path in sorted((folder / "tools").glob("[!._]*.py"))]


def collect_toolsets(path: Path, found: dict[str, Toolset]) -> None:
    for toolset in vars(_import(path)).values():
        if isinstance(toolset, Toolset) and found.setdefault(toolset.name, toolset) is not toolset:
            raise SetupError(f"{path}: another toolset is also called {toolset.name}. Rename one.")


def bundled_toolsets() -> list[Toolset]:
    from sureloop_tool_runner import TOOLSETS

    return list(TOOLSETS)


def toolsets_for(agents: Mapping[str, Agent], own: list[Toolset]) -> list[Toolset]:
    """The project's own, and any bundled one that an agent names and the project does not replace."""
    taken = {toolset.name for toolset in own} | {name for toolset in own for name in toolset.tools}
    wanted = {pattern for agent in agents.values() for pattern in _patterns(agent)} - taken
    return own + [t for t in bundled_toolsets() if t.name not in taken and wanted & _names(t)]


def platform_tools(*, has_skills: bool) -> set[str]:
    """Those that no runner serves. An agent gets the last four without naming them."""
    return {
        *(f"{toolset}.*" for toolset in OWN_TOOLSETS),
        *(f"{toolset}.{name}" for name, toolset in OWN_TOOLSET_OF.items()),
        ASK_USER.name,
        HAND_TO_STAFF.name,
        READ_FILE.name,
        READ_RESULT.name,
        SEARCH_TOOLS.name,
        *([LOAD_SKILL.name] if has_skills else []),
    }


def mismatches(agents: Mapping[str, Agent], toolsets: Sequence[Toolset]) -> Iterator[str]:
    """Tools that agents name and nobody serves, and the reverse. Either would otherwise go unnoticed."""
    served = {name for toolset in toolsets for name in _names(toolset)}
    # An MCP server's tools are not known yet, so any name that could be one of them passes.
    unknown = {pattern for agent in agents.values() for pattern in _patterns(agent)} - served
    possible = {
        toolset.name: {pattern for pattern in unknown if pattern.rpartition(".")[0] in ("", toolset.name)}
        for toolset in toolsets
        if toolset.discovers_tools and not toolset.tools
    }
    for name, agent in agents.items():
        given = platform_tools(has_skills=bool(agent.loaded_skills)) | {
            it.name for it in agent.colleague_tools
        }
        for pattern in sorted(_patterns(agent) - served.union(given, *possible.values())):
            close = difflib.get_close_matches(pattern, served.union(*map(_names, bundled_toolsets())), n=1)
            hint = f" Did you mean `{close[0]}`?" if close else ""
            yield f"Agent {name} names `{pattern}`, which is not among the tools.{hint}"
    for toolset in toolsets:
        names = _names(toolset).union(possible.get(toolset.name, ()))
        if not any(_patterns(agent) & names for agent in agents.values()):
            yield f"No agent uses toolset {toolset.name}. Add `{toolset.name}.*` to an agent's `tools`."


def _patterns(agent: Agent) -> set[str]:
    return {pattern for stage in agent.plan for pattern in stage.tools or ()} | set(agent.hooks)


def _names(toolset: Toolset) -> set[str]:
    """Every way in which an agent can ask for some of it."""
    return {f"{toolset.name}.{tool}" for tool in ("*", *toolset.tools)} | set(toolset.tools)


def _import(path: Path) -> ModuleType:
    """Within a package of the folder's own, so that `tools/calendar.py` shadows nothing, and two teams
    may each have a `tools/orders.py`. Files import each other as `from . import _helpers`."""
    if "." in path.stem:
        raise SetupError(f"{path}: Python cannot import a name with a dot in it. Rename the file.")
    package = f"{PACKAGE_PREFIX}{hashlib.sha256(bytes(path.parent)).hexdigest()[:8]}"
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(path.parent)]
    try:
        return importlib.import_module(f"{package}.{path.stem}")
    except (Exception, SystemExit) as error:
        raise SetupError(misencoded(path.parent, error) or _explain(error, path)) from None


def _explain(error: BaseException, path: Path) -> str:
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    if isinstance(error, ModuleNotFoundError) and (path.parent / f"{error.name}.py").exists():
        message += f". Import a file beside this one as `from . import {error.name}`"
    elif isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0] == "tools":
        # It works under pytest, which has the project on its path.
        message += ". Import a file beside this one as `from . import NAME`, or `from .NAME import ...`"
    return f"{failing_line(error, path.parent) or path}: {type(error).__name__}: {message}"
