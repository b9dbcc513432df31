"""The local engine's word error rate and real-time factor, on each NAME.wav of a folder with its NAME.txt.

    .venv/bin/python -m benchmarks.speech.accuracy FOLDER [--model M] [--noise DB] [--joined]

Each clip is encoded as a browser would send it, in WebM/Opus, and posted to the asr service.
"""

import argparse
import asyncio
import os
import re
import time
from pathlib import Path

import numpy as np

from benchmarks.speech import clips
from benchmarks.speech.service import running
from sureloop_asr.decoding import Decoder


def words(text):
    """Case and punctuation do not count. Spelling does, so "6" for "six" is an error."""
    return re.findall(r"[\w']+", text.lower().replace("’", "'"))


def errors(said, heard):
    """Words substituted, dropped or added."""
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(heard, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def with_noise(pcm, decibels_below, seed):
    audio = np.frombuffer(pcm, "<i2").astype(float)
    noise = np.random.default_rng(seed).normal(0, audio.std() / 10 ** (decibels_below / 20), len(audio))
    return np.clip(audio + noise, -32768, 32767).astype("<i2").tobytes()


async def transcribe(recordings, model):
    """The texts, the seconds that they took, and the CPU seconds of a whole start and stop."""
    before = sum(os.times()[:4])
    async with running(asr_engine="local", asr_model=model) as asr:
        status, warm_up = await asr.post(clips.spoken("webm"), language="en")
        assert status == 200, warm_up
        started = time.monotonic()
        answers = [(await asr.post(recording, language="en"))[1] for recording in recordings]
        seconds = time.monotonic() - started
    assert all("text" in answer or answer["code"] == "no_speech" for answer in answers), answers
    return [answer.get("text", "") for answer in answers], seconds, sum(os.times()[:4]) - before


async def main(options):
    paths = sorted(options.folder.glob("*.wav"))
    said = [path.with_suffix(".txt").read_text() for path in paths]
    audio = [await Decoder().decode(path.read_bytes()) for path in paths]
    if options.joined:
        said, audio = [" ".join(said)], [clips.quiet(0.5).join(audio)]
    if options.noise is not None:
        audio = [with_noise(pcm, options.noise, seed) for seed, pcm in enumerate(audio)]
    recordings = [clips.encode(pcm, "webm") for pcm in audio]

    await transcribe([], options.model)  # downloads the model if it must
    *_, start_up = await transcribe([], options.model)
    heard, seconds, cpu = await transcribe(recordings, options.model)

    wrong = 0
    for reference, text in zip(said, heard, strict=True):
        if count := errors(words(reference), words(text)):
            print(f"{count}: {reference}\n   {text}")
        wrong += count
    total, length = sum(len(words(text)) for text in said), sum(map(len, audio)) / 2 / clips.RATE
    print(f"{len(audio)} clips, {length:.0f} s. Word error rate {wrong / total:.1%} ({wrong} of {total}).")
    print(
        f"Real-time factor {seconds / length:.2f} by the clock, {(cpu - start_up) / length:.2f} in CPU time."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="as SURELOOP_ASR_MODEL")
    parser.add_argument(
        "--noise", type=float, metavar="DB", help="add white noise, this far below the speech"
    )
    parser.add_argument("--joined", action="store_true", help="send the clips as one long recording")
    asyncio.run(main(parser.parse_args()))
