"""`python -m sureloop.tools MODULE:TOOLSET` serves a toolset with only the SDK installed."""

import argparse
import importlib
import pkgutil
import sys
import traceback
from pathlib import Path
from types import ModuleType

from sureloop.process import exit_on_mistakes, run_until_stopped, with_health_routes
from sureloop.runtime.errors import SetupError
from sureloop.settings import CommonSettings, from_environment
from sureloop.tools.runner.service import serve_toolsets
from sureloop.tools.sources import misencoded
from sureloop.tools.toolset import Toolset


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sureloop.tools", description="Serve a toolset on Kafka.")
    parser.add_argument(
        "toolset",
        metavar="MODULE:TOOLSET",
        help="for example, shop_tools:shop. A module alone, or a file, serves each toolset in it",
    )
    parser.add_argument("--host", default="127.0.0.1", help="where the health routes listen")
    parser.add_argument("--port", type=int, default=8002)
    options = parser.parse_args()
    with exit_on_mistakes():
        # First, so that the team's file finds what `.env` holds in its environment.
        settings = from_environment(CommonSettings)
        toolsets = find_toolsets(options.toolset)
    run_until_stopped(
        with_health_routes(serve_toolsets(toolsets, settings), options.host, options.port),
        settings,
        f"sureloop-tools-{toolsets[0].name}",
    )


def find_toolsets(target: str) -> list[Toolset]:
    try:
        found = _resolve(target)
    except Exception as error:
        if advice := misencoded(_folder_of(target), error):
            raise SetupError(advice) from None
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
        raise SetupError(f"Cannot load {target}: {type(error).__name__}: {error}{place}") from None
    candidates = vars(found).values() if isinstance(found, ModuleType) else [found]
    toolsets: dict[str, Toolset] = {}
    for value in candidates:
        # Both would take the one topic's calls, and each would refuse the other's.
        if isinstance(value, Toolset) and toolsets.setdefault(value.name, value) is not value:
            raise SetupError(f"{target} holds two toolsets called {value.name}. Rename one.")
    if toolsets:
        return list(toolsets.values())
    what = "holds no" if isinstance(found, ModuleType) else "is not a"
    raise SetupError(f"{target} {what} Toolset. Name one as MODULE:TOOLSET, such as shop_tools:shop.")


def _folder_of(target: str) -> Path:
    source = target.partition(":")[0]
    return Path(source if source.endswith(".py") else source.replace(".", "/")).parent


def _resolve(target: str) -> object:
    sys.path.append(str(Path.cwd()))  # Python leaves it out under -P or PYTHONSAFEPATH.
    source, _, attribute = target.partition(":")
    if not source.endswith(".py"):
        return pkgutil.resolve_name(target)
    path = Path(source).resolve(strict=True)
    # In a package of its own, as under `sureloop dev`, so that `from . import _helpers` works in both.
    package = sys.modules["sureloop_project"] = ModuleType("sureloop_project")
    package.__path__ = [str(path.parent)]
    module = importlib.import_module(f"{package.__name__}.{path.stem}")
    return getattr(module, attribute) if attribute else module


if __name__ == "__main__":
    main()
