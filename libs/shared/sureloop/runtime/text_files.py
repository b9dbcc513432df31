"""Reading the text files that people write: settings, agents, skills and certificates."""

import re
from pathlib import Path

import webencodings


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 with its byte order mark, as Windows PowerShell writes it. Raises `UnicodeError`."""
    text, _ = webencodings.decode(path.read_bytes(), "utf-8", errors="strict")
    # PowerShell's `>>` appends UTF-16 to a file in UTF-8, and that decodes without an error.
    if "\0" in text:
        raise UnicodeError("it holds a NUL character")
    return re.sub(r"\r\n?", "\n", text)
