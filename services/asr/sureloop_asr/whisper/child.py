"""The model's process. It reports its progress, then answers each request: all as lines of JSON.

A request's line is followed by its PCM.
"""

import json
import sys
import traceback
from dataclasses import asdict

from sureloop_platform.child_startup import confine, send, take_stdout
from sureloop_platform.model_cache import ModelUnavailable


def main(name: str) -> None:
    confine()
    requests, answers = sys.stdin.buffer, take_stdout()

    def tell(message: object) -> None:
        send(answers, json.dumps(message).encode() + b"\n")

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


if __name__ == "__main__":
    main(sys.argv[1])
