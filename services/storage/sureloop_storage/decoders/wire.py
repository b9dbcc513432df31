"""What the pool and a worker say to each other over the worker's standard input and output.

The pool sends one frame: its job as a line of JSON, then the upload. The worker sends TAKEN, decodes, and
answers with one frame: a line of JSON, then the pictures or the pages. Pickle would let a subverted worker
run code in the service. Reading an answer that `pack` would not have written raises ValueError.
"""

import io
import json
import struct
from typing import get_args

from sureloop_storage.documents.formats import Text
from sureloop_storage.images.formats import MIME_TYPES
from sureloop_storage.images.outcomes import MAX_KEPT_BYTES, Image
from sureloop_storage.refusals import Code, Refused

LENGTH = struct.Struct("!Q")
TAKEN = b"+"
CLEAN, INSPECT, SHOW, READ, DRAW = "clean", "inspect", "show", "read", "draw"
MAX_ANSWER_BYTES = MAX_KEPT_BYTES + 4096
_MALFORMED = "The decoder's answer is malformed."
# No page holds it.
_PAGE_BREAK = "\0"


def request(job: list[str | int], data: bytes) -> bytes:
    return _framed(job, data)


def pack(outcome: list[Image] | Text | Refused) -> bytes:
    if isinstance(outcome, Refused):
        return _framed({"code": outcome.code, "message": outcome.message})
    if isinstance(outcome, Text):
        return _framed({"scans": outcome.scans}, _PAGE_BREAK.join(outcome.pages).encode())
    heads = [[len(each.data), each.mime_type, each.width, each.height, each.caption] for each in outcome]
    return _framed(heads, *(each.data for each in outcome))


def refusal_in(answer: bytes) -> Refused | None:
    match json.loads(io.BytesIO(answer).readline()):
        case {"code": code, "message": str(message)} if code in get_args(Code):
            return Refused(code, message)
        case _:
            return None


def text_in(answer: bytes) -> Text:
    head, _, body = answer.partition(b"\n")
    pages = body.decode().split(_PAGE_BREAK)
    match json.loads(head):
        case {"scans": [*scans]} if all(scan in range(1, len(pages) + 1) for scan in scans):
            return Text(pages, scans)
        case _:
            raise ValueError(_MALFORMED)


def images_in(answer: bytes) -> list[Image]:
    body = io.BytesIO(answer)
    match json.loads(body.readline()):
        case [_, *_] as heads:
            return [_image(head, body) for head in heads]
        case _:
            raise ValueError(_MALFORMED)


def _image(head: object, body: io.BytesIO) -> Image:
    match head:
        case [int(size), str(kind), int(width), int(height), str(caption)] if kind in MIME_TYPES:
            return Image(body.read(size), kind, width, height, caption)
        case _:
            raise ValueError(_MALFORMED)


def _framed(head: object, *bodies: bytes) -> bytes:
    return b"".join([json.dumps(head).encode(), b"\n", *bodies])
