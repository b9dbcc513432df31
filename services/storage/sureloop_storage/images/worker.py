"""The decoder process: it sets its own limits, then answers uploads until its input closes."""

import contextlib
import math
import os
import resource
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

from sureloop_storage.images import wire
from sureloop_storage.images.decoding import decode
from sureloop_storage.images.keeping import cleaned, inspected
from sureloop_storage.images.outcomes import Image, ImageRefused
from sureloop_storage.images.rendering import render


def main(parent: int, max_pixels: int, memory_bytes: int, seconds: float) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    _limit(memory_bytes)
    warnings.simplefilter("ignore")  # Pillow remarks on every odd file
    uploads, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    while head := uploads.read(wire.LENGTH.size):
        data = uploads.read(*wire.LENGTH.unpack(head))
        answers.write(wire.TAKEN)
        answers.flush()
        # The pool enforces the time limit. The alarm ends an orphan stuck where no other thread can run.
        signal.alarm(math.ceil(seconds) + 5)
        answer = wire.pack(_answer(data[:1], data[1:], max_pixels))
        signal.alarm(0)
        answers.write(wire.LENGTH.pack(len(answer)) + answer)
        answers.flush()


def _answer(job: bytes, data: bytes, max_pixels: int) -> list[Image] | ImageRefused:
    try:
        if job == wire.SHOW:
            return list(render(decode(data, max_pixels)))
        return [(cleaned if job == wire.CLEAN else inspected)(data, max_pixels)]
    except ImageRefused as refusal:
        return refusal
    except MemoryError:
        return ImageRefused("decoder_failed", "The image needs too much memory to read. Send a smaller copy.")


def _limit(memory_bytes: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would keep someone's picture
    # This fails where a stricter limit is already set, or the system has no such limit.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    # When the machine or container runs out of memory, Linux should pick a worker and spare the service.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
