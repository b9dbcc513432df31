"""The model's process. It reports its progress, then answers each request: all as lines of JSON.

A request's line is followed by its PCM.
"""

import json
import os
import resource
import sys
import threading
import time
import traceback
from dataclasses import asdict

from sureloop_platform.model_cache import ModelUnavailable


def main(parent: int, name: str) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core dump would keep someone's voice
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer

    def tell(message: object) -> None:
        print(json.dumps(message), file=answers, flush=True)

    try:
        from sureloop_asr.whisper.model import Whisper, obtain

        whisper = Whisper(obtain(name, lambda step: tell(asdict(step))))
    except ModelUnavailable as error:
        tell({"stage": "failed", "message": str(error)})
        return
    except Exception as error:
        traceback.print_exc()
        tell({"stage": "failed", "message": f"The speech model, {name}, could not start: {error!r:.300}."})
        return
    tell({"stage": "ready"})
    while line := requests.readline():
        request = json.loads(line)
        tell(whisper.transcribe(requests.read(request["bytes"]), request["language"], request["purpose"]))


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
