"""Files in a prompt. Every one is named, so a tool can be given it; only the newest are shown."""

from collections.abc import Sequence
from dataclasses import replace

from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import FileRef
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.prompt.conversation import Json, Piece

_OF_CURRENT_TURN = 10
# Laid end to end, in pixels. A long image is many pictures, and providers limit how many a request has.
_TOTAL_LENGTH = 50_000
_SCANS_AT_ONCE = 8
_PAGE_PIXELS = 1000, 1400
_PAGE_HEADING_TOKENS = 30
_SHORT_BYTES = 64 * 1024
_SHORT_DOCUMENTS = 10


def scans_shown(file: FileRef) -> tuple[int, ...]:
    return file.document.scans[:_SCANS_AT_ONCE] if file.document else ()


def picture_id(file: FileRef) -> str:
    """A prompt may hold a document several times, each with other pages."""
    return " ".join([file.id, *map(str, scans_shown(file))])


def picture_sizes(file: FileRef) -> list[tuple[int, int]]:
    return [(file.width or 0, file.height or 0)] if file.is_image else [_PAGE_PIXELS] * len(scans_shown(file))


def text_tokens(file: FileRef) -> int:
    """Without reading it. That is exact for Chinese, and more than English takes."""
    return file.document.text_bytes // 3 + _PAGE_HEADING_TOKENS * file.document.pages if file.document else 0


def with_newest_images(pieces: Sequence[Piece], current_turn: int, earlier: int) -> list[Piece]:
    """Earlier turns' images fill what the current turn's leave of `earlier` places."""
    shown: set[object] = set()
    chosen, length = [], 0
    for piece in reversed(pieces):
        images = []
        for file in reversed(piece.files):
            room = (_OF_CURRENT_TURN if piece.turn == current_turn else earlier) - len(shown)
            longer = length + sum(max(size) for size in picture_sizes(file))
            if (
                file.has_pictures
                and room > 0
                and _pictures(file) not in shown
                and (longer <= _TOTAL_LENGTH or not shown)
            ):
                length = longer
                shown.add(_pictures(file))
                images.append(file)
        chosen.append(replace(piece, images=tuple(reversed(images))) if images else piece)
    return chosen[::-1]


def with_short_documents(pieces: Sequence[Piece], room: int) -> list[Piece]:
    """The newest of the user's that fit in `room` tokens are held whole."""
    held: set[str] = set()
    chosen = []
    for piece in reversed(pieces):
        documents = []
        for file in piece.files if piece.role == "user" else ():
            is_short = (
                file.document and file.document.text_bytes <= _SHORT_BYTES and text_tokens(file) <= room
            )
            if is_short and file.sha256 not in held and len(held) < _SHORT_DOCUMENTS:
                room -= text_tokens(file)
                held.add(file.sha256)
                documents.append(file)
        chosen.append(replace(piece, documents=tuple(documents)) if documents else piece)
    return chosen[::-1]


def with_files(message: Json, piece: Piece, *, can_read: bool) -> Json:
    """`can_read` says whether the model has `read_file`."""
    if not piece.files:
        return message
    text = "\n".join([*(_label(file, piece, can_read) for file in piece.files), message["content"]]).rstrip()
    parts = [
        *({"type": "document", "id": file.id} for file in piece.documents),
        *({"type": "image", "id": picture_id(file)} for file in piece.images),
    ]
    return {**message, "content": [*parts, {"type": "text", "text": text}] if parts else text}


def about_document(file: FileRef, *, can_read: bool, whole: bool = False, pictured: bool = False) -> str:
    assert file.document is not None
    unseen = len(file.document.scans) - (len(scans_shown(file)) if pictured else 0)
    sentences = [
        f"Document {_named(file)}. Pages: {file.document.pages}.",
        "Its text is above." if whole else "",
        "" if whole or can_read else "It is too long to show you here. Say so if you need it.",
        f"Scanned pages that you are not shown here: {unseen}." if unseen else "",
        f"Read or search it with {READ_FILE.name}." if can_read and (unseen or not whole) else "",
        "To cite it, quote its exact words in quotation marks.",
    ]
    return f"[{' '.join(filter(None, sentences))}]"


def _label(file: FileRef, piece: Piece, can_read: bool) -> str:
    shown = _pictures(file) in map(_pictures, piece.images)
    if file.is_image:
        return f"[Image {_named(file)}{'' if shown else ', not shown to you here'}]"
    if file.document is None:
        return f"[File {_named(file)}, {file.mime_type}, {file.size} bytes, which only a tool can read]"
    return about_document(file, can_read=can_read, whole=file in piece.documents, pictured=shown)


def _named(file: FileRef) -> str:
    return f"{file.id} {dump_json(shorten(file.name, 80))}" if file.name else file.id


def _pictures(file: FileRef) -> tuple[str, tuple[int, ...]]:
    """Equal for two files that look the same."""
    return file.sha256, scans_shown(file)
