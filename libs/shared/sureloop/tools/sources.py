"""Explaining why a team's file failed."""

import codecs
import traceback
from pathlib import Path


def misencoded(folder: Path, error: BaseException) -> str | None:
    """Python names neither the file nor the cause for UTF-16, which Windows PowerShell's `>` writes."""
    if isinstance(error, SyntaxError | ValueError) and "null bytes" in str(error):
        for path in sorted(folder.rglob("*.py")):
            if path.is_file() and path.read_bytes().startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return f"{path}: Python cannot read UTF-16. Save it again as UTF-8."
    if isinstance(error, SyntaxError) and "'utf-8' codec can't decode" in str(error):
        return f"{error.filename}, line {error.lineno}: this is not UTF-8 text. Save it again as UTF-8."
    return None


def failing_line(error: BaseException, folder: Path) -> str | None:
    """The last line in `folder` that ran, which may be in a file that the first one imports."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    own = [f"{file}, line {line}" for file, line in places if line and Path(file).is_relative_to(folder)]
    return own[-1] if own else None
