"""Gives each format to its reader. A library is imported when a worker first needs it."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import webencodings

from sureloop_storage.documents import sheets
from sureloop_storage.documents.formats import PDF_START, Format, Text
from sureloop_storage.documents.paging import paged, too_large, within_limits
from sureloop_storage.images.outcomes import Image
from sureloop_storage.refusals import Refused

MAX_UNPACKED_BYTES = 64 * 2**20

# Office's older container, which it also puts around a file that has a password.
_COMPOUND_START = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def read(data: bytes, format: Format) -> Text:
    with _damage_refused(format):
        match format:
            case "pdf":
                from sureloop_storage.documents import pdf

                return pdf.read(data)
            case "docx":
                from sureloop_storage.documents import word

                pages = paged(word.blocks(_package(data)), "\n\n")
            case "xlsx":
                pages = sheets.of_workbook(_package(data))
            case "csv":
                pages = sheets.of_csv(_decoded(data))
            case "text":
                pages = paged(_decoded(data).strip("\n").split("\n\n"), "\n\n")
        return Text(within_limits(pages), [])


def draw(data: bytes, pages: list[int], max_pixels: int) -> list[Image]:
    from sureloop_storage.documents import pdf

    if PDF_START not in data[:1024]:
        raise Refused("not_an_image", "Only a PDF's pages can be shown as pictures.")
    with _damage_refused("pdf"):
        return list(pdf.draw(data, pages, max_pixels))


@contextmanager
def _damage_refused(format: Format) -> Iterator[None]:
    try:
        yield
    except (Refused, MemoryError):
        raise
    except Exception as error:  # the libraries report damage with nearly every type of exception
        name = format.upper()
        cause = f"The file is cut short or corrupt, or is not in the {name} format."
        raise Refused("corrupt_document", f"{cause} Send it again, or save a new copy as {name}.") from error


def _decoded(data: bytes) -> str:
    advice = "Save it as UTF-8, which Excel calls “CSV UTF-8”."
    try:
        text, _ = webencodings.decode(data, "utf-8", errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused("unknown_encoding", f"Line {line} of the file is not UTF-8 text. {advice}") from None
    if "\0" in text:
        raise Refused("unknown_encoding", f"The file has NUL bytes, so it is not UTF-8 text. {advice}")
    return re.sub("\r\n?", "\n", text)


def _package(data: bytes) -> io.BytesIO:
    if data.startswith(_COMPOUND_START) and _ENCRYPTED in data:
        raise Refused("encrypted_document", "The file is encrypted. Send a copy with no password.")
    # No part is ever unpacked to more than the size that it declares.
    if sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
        raise too_large(f"unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
    return io.BytesIO(data)
