"""What the pool and a worker say to each other over the worker's standard input and output.

The pool sends a job and an upload as one frame. The worker sends TAKEN, decodes, and answers with one frame:
a line of JSON, then the pictures' bytes. Pickle would let a subverted worker run code in the service.
"""

import io
import json
import struct
from typing import get_args

from sureloop_storage.images.formats import MIME_TYPES
from sureloop_storage.images.outcomes import Code, Image, ImageRefused

LENGTH = struct.Struct("!Q")
TAKEN = b"+"
CLEAN, INSPECT, SHOW = b"c", b"i", b"s"
# Providers allow as little as 5 MB, counted after base64 has added a third.
MAX_PIECE_BYTES = 3_000_000
MAX_KEPT_BYTES = 32 * 2**20
MAX_ANSWER_BYTES = MAX_KEPT_BYTES + 4096


def pack(outcome: list[Image] | ImageRefused) -> bytes:
    if isinstance(outcome, ImageRefused):
        return json.dumps({"code": outcome.code, "message": outcome.message}).encode()
    heads = [[len(each.data), each.mime_type, each.width, each.height, each.caption] for each in outcome]
    return b"".join([json.dumps(heads).encode(), b"\n", *(each.data for each in outcome)])


def unpack(answer: bytes) -> list[Image] | ImageRefused:
    """Raise ValueError for anything that `pack` would not have written."""
    body = io.BytesIO(answer)
    match json.loads(body.readline()):
        case {"code": code, "message": str(message)} if code in get_args(Code):
            return ImageRefused(code, message)
        case [_, *_] as heads:
            return [_image(head, body) for head in heads]
        case _:
            raise ValueError("The decoder's answer is malformed.")


def _image(head: object, body: io.BytesIO) -> Image:
    match head:
        case [int(size), str(kind), int(width), int(height), str(caption)] if kind in MIME_TYPES:
            return Image(body.read(size), kind, width, height, caption)
        case _:
            raise ValueError("The decoder's answer is malformed.")
