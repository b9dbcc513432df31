"""What a worker process does first. Its parent's side is `sureloop.runtime.child`.

This is not in the `sureloop` package, which takes too long to import for each recording.
"""

import os
import resource
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def confine(memory_bytes: int | None = None) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would keep a user's picture or voice.
    if memory_bytes is None:
        return
    # This fails where a stricter limit is already set, or the system has no such limit.
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    # When memory runs out, Linux should kill this process and spare the service.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def take_stdout() -> BinaryIO:
    """The pipe to the parent. What libraries print now goes to stderr, where it cannot pass for an answer."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    return pipe


def send(pipe: BinaryIO, data: bytes) -> None:
    pipe.write(data)
    pipe.flush()
