"""What the pool and a worker say to each other over the worker's standard input and output.

The pool sends an upload as one frame. The worker sends TAKEN, decodes, and answers with one frame:
a line of JSON, then the picture's bytes. Pickle would let a subverted worker run code in the service.
"""

import json
import struct

from sureloop_storage.images.outcomes import Image, ImageRefused

LENGTH = struct.Struct("!Q")
TAKEN = b"+"
# Providers allow as little as 5 MB, counted after base64 has added a third.
MAX_IMAGE_BYTES = 3_000_000
MAX_ANSWER_BYTES = MAX_IMAGE_BYTES + 1024


def pack(outcome: Image | ImageRefused) -> bytes:
    if isinstance(outcome, ImageRefused):
        return json.dumps({"code": outcome.code, "message": outcome.message}).encode()
    head = {"mime_type": outcome.mime_type, "width": outcome.width, "height": outcome.height}
    return json.dumps(head).encode() + b"\n" + outcome.data


def unpack(answer: bytes) -> Image | ImageRefused:
    """Raise ValueError for anything that `pack` would not have written."""
    head, _, data = answer.partition(b"\n")
    match json.loads(head):
        case {
            "code": "corrupt_image" | "image_too_large" | "decoder_failed" as code,
            "message": str(message),
        }:
            return ImageRefused(code, message)
        case {"mime_type": "image/jpeg" | "image/png" as kind, "width": int(width), "height": int(height)}:
            return Image(data, kind, width, height)
        case _:
            raise ValueError("The decoder's answer is malformed.")
