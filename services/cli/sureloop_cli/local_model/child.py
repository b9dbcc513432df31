"""The child process: reads a `Job` from stdin, writes each `Status` to stdout, and logs to stderr."""

import json
import os
import sys
import traceback
from dataclasses import asdict
from pathlib import Path

from sureloop_cli.local_model.protocol import Job, SetupError, Status, Tell
from sureloop_platform.child_startup import send, take_stdout
from sureloop_platform.model_cache import ModelUnavailable


def main() -> None:
    statuses = take_stdout()

    def tell(status: Status) -> None:
        send(statuses, json.dumps(asdict(status)).encode() + b"\n")

    job = Job(**json.loads(sys.stdin.readline()))
    try:
        _run(job, tell)
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, SetupError | ModelUnavailable)
        tell(Status("failed", str(error) if known else f"The local model could not start: {error!r}."))
    finally:
        # An orderly exit would wait for llama.cpp's threads.
        os._exit(1)


def _run(job: Job, tell: Tell) -> None:
    # Import it all now, so that a missing package is found before a download and not after it.
    try:
        from sureloop_cli.local_model.convert import convert
        from sureloop_cli.local_model.server import serve
        from sureloop_platform.model_cache.store import Recipe, ensure_cached
    except ModuleNotFoundError as error:
        message = (
            f"The local model needs Sureloop's `local` extra, which is not installed (no module named "
            f"{error.name}). Run `pip install -e '.[local]'` in the checkout, then restart Sureloop."
        )
        tell(Status("failed", message, not_installed=True))
        return
    if job.repository:
        recipe = Recipe("local model", job.repository, convert, "a 4-bit GGUF file")
        ensure_cached(recipe, Path(job.gguf), lambda step: tell(Status(**asdict(step))))
    serve(job, tell)


if __name__ == "__main__":
    main()
