"""Reading `.env`, whole or not at all. A line that was skipped could be the one that turns tokens on."""

import io
import os
import re
from pathlib import Path

from dotenv.main import DotEnv
from dotenv.parser import Binding, parse_stream

from sureloop.runtime.text_files import read_text

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")
_SETTING = r"SURELOOP_[A-Z0-9_]+"


def load_env_file(path: Path) -> dict[str, str]:
    """Into the environment, because providers' keys and tools' own settings are read from there.

    Returns the values that the locale's encoding cannot hold, which the environment has as UTF-8 bytes.
    Raises `ValueError`, which quotes no value.
    """
    text = _read(path)
    if faults := _faults(text):
        raise ValueError("\n".join(f"{path}, line {line}: {fault}" for line, fault in faults.items()))
    exact = {}
    for name, value in DotEnv(None, io.StringIO(text), override=False).dict().items():
        if value is None:
            continue
        stored = _storable(value)
        if os.environ.setdefault(name, stored) == stored != value:
            exact[name] = value
    return exact


def _read(path: Path) -> str:
    try:
        # Files that were joined keep their byte order marks.
        return re.sub("(?m)^\ufeff", "", read_text(path))
    except (FileNotFoundError, IsADirectoryError):
        return ""  # Some people give that name to their virtual environment.
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None


def _faults(text: str) -> dict[int, str]:
    faults, known = {}, set(os.environ)
    for binding in parse_stream(io.StringIO(text)):
        if fault := _fault(binding, known):
            # The parser counts from the blank lines before it.
            source, line = binding.original
            faults[line + source[: -len(source.lstrip())].count("\n")] = fault
        known.add(binding.key or "")
    return faults


def _fault(binding: Binding, known: set[str]) -> str | None:
    name, value, source = binding.key, binding.value, binding.original.string
    if name is None and not binding.error:
        return None
    # As in Compose, a name alone passes on a variable of the environment.
    if name is None or not _NAME.fullmatch(name) or (value is None and name not in known):
        meant = re.search(rf"{_SETTING}(?=\s*[=: ]|$)", source)
        return f"this cannot be read. Write it as {meant[0] if meant else 'NAME'}=value, or begin it with #."
    is_quoted = source.partition("=")[2].lstrip().startswith(("'", '"'))
    if inner := re.search(rf"\n\s*({_SETTING})=" if is_quoted else rf"({_SETTING})=", value or ""):
        return f"{inner[1]} would be part of another value. Give it a line of its own, outside any quotes."
    if name.startswith("SURELOOP_") and name not in os.environ:
        for used in re.findall(r"\$\{(\w+)\}", value or ""):
            if used not in known:
                return f"{name} uses a variable that is not set. Set it above, or remove it."
    return None


def _storable(value: str) -> str:
    try:
        os.fsencode(value)
    except UnicodeEncodeError:
        return os.fsdecode(value.encode(errors="surrogateescape"))
    return value
