"""Reading `skills/NAME/SKILL.md`, in the Agent Skills format.

Everything is read now, so nothing that a model asks for later touches the disk.
"""

import re
from pathlib import Path

import yaml

from sureloop.protocol.text import clean_text
from sureloop.runtime.errors import SetupError
from sureloop.runtime.text_files import read_text
from sureloop_platform.agents.spec import Skill

_MAX_FILE_BYTES = 256 * 1024
_MAX_FILES = 100
_MAX_DESCRIPTION = 1024
_NAME = r"\w[\w.-]{0,63}"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?(.*)", re.DOTALL | re.MULTILINE)
_EXAMPLE = "Begin it with three lines: ---, then `description: When to use this skill.`, then --- again."


def load_skills(project: Path) -> dict[str, Skill]:
    return {name: load_skill(path) for name, path in skill_files(project).items()}


def skill_files(project: Path) -> dict[str, Path]:
    skills = {}
    for folder in sorted(path for path in (project / "skills").glob("[!._]*") if path.is_dir()):
        found = [path for path in folder.iterdir() if path.name.lower() in ("skill.md", "skill.md.txt")]
        if found:
            skills[folder.name] = min(found)
    return skills


def load_skill(path: Path) -> Skill:
    folder = path.parent
    if not re.fullmatch(_NAME, folder.name):
        raise SetupError(
            f"{folder}: the folder's name is the skill's. Use up to 64 letters, digits, _ and -."
        )
    if (text := _read(path, folder)) is None:
        raise SetupError(
            f"{path}: this must be UTF-8 text of 256 KiB at most. Move details to files beside it."
        )
    if not (parts := _FRONT_MATTER.fullmatch(text)):
        raise SetupError(f"{path}: it has no front matter. {_EXAMPLE}")
    try:
        # Every value is text, whatever it looks like.
        front = yaml.load(parts[1].replace("\xa0", " "), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        raise SetupError(f"{path}: its front matter is not YAML. Quote a value that holds `: `.") from None
    description = front.get("description") if isinstance(front, dict) else None
    if not (isinstance(description, str) and description.strip()):
        raise SetupError(f"{path}: it has no description. {_EXAMPLE}")
    if len(description := clean_text(" ".join(description.split()))) > _MAX_DESCRIPTION:
        raise SetupError(
            f"{path}: `description` is in every prompt, so it may hold 1,024 characters at most."
        )
    if front.get("name", folder.name) != folder.name:
        raise SetupError(f"{path}: `name` must be the folder's name, {folder.name}.")
    others = [other for other in sorted(folder.rglob("*")) if other != path and _belongs(other, folder)]
    if len(others) > _MAX_FILES:
        raise SetupError(f"{folder}: a skill may hold {_MAX_FILES} other files at most.")
    files = {clean_text(other.relative_to(folder).as_posix()): _read(other, folder) for other in others}
    return Skill(name=folder.name, description=description, body=parts[2].strip(), files=files)


def _belongs(path: Path, folder: Path) -> bool:
    hidden = any(part.startswith((".", "~", "__")) for part in path.relative_to(folder).parts)
    return path.is_file() and not hidden and not path.name.endswith("~")


def _read(path: Path, folder: Path) -> str | None:
    if not path.resolve().is_relative_to(folder.resolve()):
        raise SetupError(f"{path}: this links to a file outside the skill's folder. Copy the file in.")
    try:
        return read_text(path) if path.stat().st_size <= _MAX_FILE_BYTES else None
    except OSError as error:
        raise SetupError(f"{path}: {error.strerror}.") from None
    except UnicodeError:
        return None
