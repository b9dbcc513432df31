"""Files in a prompt. Every one is named, so a tool can be given it; only the newest images are shown."""

from collections.abc import Sequence
from dataclasses import replace

from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import FileRef
from sureloop_agent_loop.core.prompt.conversation import Json, Piece

_OF_CURRENT_TURN = 10
# Laid end to end, in pixels. A long image is many pictures, and providers limit how many a request has.
_TOTAL_LENGTH = 50_000


def with_newest_images(pieces: Sequence[Piece], current_turn: int, earlier: int) -> list[Piece]:
    """Earlier turns' images fill what the current turn's leave of `earlier` places."""
    shown: set[str] = set()
    chosen, length = [], 0
    for piece in reversed(pieces):
        images = []
        for file in reversed(piece.files):
            room = (_OF_CURRENT_TURN if piece.turn == current_turn else earlier) - len(shown)
            longer = length + max(file.width or 0, file.height or 0)
            if (
                file.is_image
                and room > 0
                and file.sha256 not in shown
                and (longer <= _TOTAL_LENGTH or not shown)
            ):
                length = longer
                shown.add(file.sha256)
                images.append(file)
        chosen.append(replace(piece, images=tuple(reversed(images))) if images else piece)
    return chosen[::-1]


def with_files(message: Json, piece: Piece) -> Json:
    if not piece.files:
        return message
    labels = [
        _label(file, shown=any(file.sha256 == image.sha256 for image in piece.images)) for file in piece.files
    ]
    text = "\n".join([*labels, message["content"]]).rstrip()
    images = [{"type": "image", "id": image.id} for image in piece.images]
    return {**message, "content": [*images, {"type": "text", "text": text}] if images else text}


def _label(file: FileRef, shown: bool) -> str:
    name = f" {dump_json(shorten(file.name, 80))}" if file.name else ""
    if file.is_image:
        return f"[Image {file.id}{name}{'' if shown else ', not shown to you here'}]"
    return f"[File {file.id}{name}, {file.mime_type}, {file.size} bytes, which only a tool can read]"
