"""Which uploads are documents, and what is read from one."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal

Format = Literal["pdf", "docx", "xlsx", "csv", "text"]

PDF_START = b"%PDF-"
_BY_EXTENSION: dict[str, Format] = {
    ".pdf": "pdf",
    ".docx": "docx",
    ".xlsx": "xlsx",
    ".csv": "csv",
    ".tsv": "csv",
    ".md": "text",
    ".markdown": "text",
    ".txt": "text",
}
_BY_TYPE: dict[str, Format] = {
    "application/pdf": "pdf",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "text/csv": "csv",
    "text/tab-separated-values": "csv",
    "text/markdown": "text",
    "text/x-markdown": "text",
    "text/plain": "text",
}


@dataclass(frozen=True)
class Text:
    pages: list[str] = field(repr=False)
    # The numbers of the pages whose content is a picture.
    scans: list[int]


def declared_format(name: str | None, mime_type: str) -> Format | None:
    """The name comes first, since Windows gives a CSV the type of an old Excel file."""
    return _BY_EXTENSION.get(PurePosixPath(name or "").suffix.lower()) or _BY_TYPE.get(mime_type)
