"""The decoder process: it sets its own limits, then answers uploads until its input closes."""

import json
import sys
import warnings
from typing import Any

from sureloop_platform.child_startup import confine, send, take_stdout
from sureloop_storage.decoders import wire
from sureloop_storage.documents import reading
from sureloop_storage.documents.formats import Text
from sureloop_storage.images.decoding import decode
from sureloop_storage.images.outcomes import Image
from sureloop_storage.images.rendering import render
from sureloop_storage.images.stored_copy import cleaned, inspected
from sureloop_storage.refusals import Refused


def main(max_pixels: int, memory_bytes: int) -> None:
    confine(memory_bytes)
    warnings.simplefilter("ignore")  # the libraries remark on every odd file
    uploads, answers = sys.stdin.buffer, take_stdout()
    while head := uploads.read(wire.LENGTH.size):
        job, _, data = uploads.read(*wire.LENGTH.unpack(head)).partition(b"\n")
        send(answers, wire.TAKEN)
        answer = wire.pack(_answer(json.loads(job), data, max_pixels))
        send(answers, wire.LENGTH.pack(len(answer)) + answer)


def _answer(job: list[Any], data: bytes, max_pixels: int) -> list[Image] | Text | Refused:
    try:
        match job:
            case [wire.READ, format]:
                return reading.read(data, format)
            case [wire.DRAW, *pages]:
                return reading.draw(data, pages, max_pixels)
            case [wire.SHOW]:
                return list(render(decode(data, max_pixels)))
            case _:
                return [(cleaned if job == [wire.CLEAN] else inspected)(data, max_pixels)]
    except Refused as refusal:
        return refusal
    except MemoryError:
        return Refused("decoder_failed", "The file needs too much memory to read. Send a smaller copy.")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
