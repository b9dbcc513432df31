"""A project folder: `agents/NAME.yaml` and `tools/*.py`."""

import importlib
import sys
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType

from sureloop.agents.files import load_agents
from sureloop.agents.spec import Agent
from sureloop.settings import SetupError
from sureloop.tools.toolset import Toolset

BUNDLED = Path(__file__).parent / "bundled"


def project_folders(given: Sequence[Path]) -> list[Path]:
    """Without `--dir`, the current folder if it has agents. Many a repository has an unrelated `tools/`."""
    for folder in given:
        if not ((folder / "agents").is_dir() or (folder / "tools").is_dir()):
            raise SetupError(f"{folder} is not a project folder: it holds neither agents/ nor tools/.")
    here = [Path.cwd()] if any(Path("agents").glob("*.y*ml")) else []
    return list(dict.fromkeys(folder.resolve() for folder in given)) or here


def project_agents(folders: Sequence[Path]) -> dict[str, Agent]:
    return load_agents(folders) or load_agents([BUNDLED])


def project_toolsets(folders: Iterable[Path]) -> list[Toolset]:
    found: dict[str, Toolset] = {}
    for number, folder in enumerate(folders):
        for path in sorted((folder / "tools").glob("[!._]*.py")):
            for toolset in vars(_import(path, f"sureloop_project_{number}")).values():
                if isinstance(toolset, Toolset) and found.setdefault(toolset.name, toolset) is not toolset:
                    raise SetupError(f"{path}: another toolset is also called {toolset.name}. Rename one.")
    return list(found.values())


def bundled_toolsets() -> list[Toolset]:
    from sureloop_tool_runner import TOOLSETS

    return list(TOOLSETS)


def _import(path: Path, package: str) -> ModuleType:
    """Within a package of the folder's own, so that `tools/calendar.py` shadows nothing, and two teams
    may each have a `tools/orders.py`. Files import each other as `from . import _helpers`."""
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(path.parent)]
    try:
        return importlib.import_module(f"{package}.{path.stem}")
    except Exception as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise SetupError(f"{place}: {type(error).__name__}: {error}") from None
