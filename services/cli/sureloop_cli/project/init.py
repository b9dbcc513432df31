"""`sureloop init`: a new project, from the files in `starter/`."""

import shlex
from pathlib import Path

from sureloop.runtime.errors import SetupError
from sureloop_cli.commands import command
from sureloop_cli.project.agent_schema import agent_schema_text

# Its files end in `.in`, so that our own tools take none of them for our code or configuration.
_STARTER = Path(__file__).parents[1] / "starter"


def run_init(folder: Path) -> None:
    files = {
        source.relative_to(_STARTER).with_suffix(""): source.read_text("utf-8")
        for source in sorted(_STARTER.rglob("*.in"))
    } | {Path("agent.schema.json"): agent_schema_text()}
    for name, text in files.items():
        print(f"Wrote {folder / name}" if _create(folder / name, text) else f"Kept your own {folder / name}")
    where = "" if folder.resolve() == Path.cwd() else f" --dir {shlex.quote(str(folder))}"
    print(f"\nStart it with: {command()} dev{where}")


def _create(path: Path, text: str) -> bool:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        why = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise SetupError(f"Cannot make the folder {path.parent} ({why}). Choose another place.") from None
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    except OSError as error:
        raise SetupError(f"Cannot write {path} ({error.strerror}). Choose another place.") from None
    return True
