"""The decoder process: it sets its own limits, then answers uploads until its input closes."""

import sys
import warnings

from sureloop_platform.child_startup import confine, send, take_stdout
from sureloop_storage.images import wire
from sureloop_storage.images.decoding import decode
from sureloop_storage.images.outcomes import Image, ImageRefused
from sureloop_storage.images.rendering import render
from sureloop_storage.images.stored_copy import cleaned, inspected


def main(max_pixels: int, memory_bytes: int) -> None:
    confine(memory_bytes)
    warnings.simplefilter("ignore")  # Pillow remarks on every odd file
    uploads, answers = sys.stdin.buffer, take_stdout()
    while head := uploads.read(wire.LENGTH.size):
        data = uploads.read(*wire.LENGTH.unpack(head))
        send(answers, wire.TAKEN)
        answer = wire.pack(_answer(data[:1], data[1:], max_pixels))
        send(answers, wire.LENGTH.pack(len(answer)) + answer)


def _answer(job: bytes, data: bytes, max_pixels: int) -> list[Image] | ImageRefused:
    try:
        if job == wire.SHOW:
            return list(render(decode(data, max_pixels)))
        return [(cleaned if job == wire.CLEAN else inspected)(data, max_pixels)]
    except ImageRefused as refusal:
        return refusal
    except MemoryError:
        return ImageRefused("decoder_failed", "The image needs too much memory to read. Send a smaller copy.")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
