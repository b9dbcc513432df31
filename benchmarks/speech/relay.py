"""How long a partial takes from DashScope's stand-in, through asr and the gateway, to a client.

    .venv/bin/python -m benchmarks.speech.relay [--sessions 50] [--seconds 20]

It starts `sureloop dev` and the stand-in on loopback. Each session sends 100 ms of audio every 100 ms, and
the stand-in answers every frame with a partial whose text is the time at which it was sent. It exits with 1
if a partial is lost or the 95th percentile is not under the target.
"""

import argparse
import asyncio
import multiprocessing
import os
import random
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import aiohttp

from benchmarks.ours import endpoint, start_dev
from benchmarks.rig import Rig
from benchmarks.speech import clips
from benchmarks.speech.stand_in import StandIn

TARGET_MS = 50
FRAME_SECONDS = 0.1


def stand_in(pipe):
    """In a process of its own, so that its threads do not hold up the clients' clock readings."""
    with StandIn() as dashscope:
        # The monotonic clock is the machine's, so it compares across processes.
        dashscope.on_frame = lambda task: task.partial(f"{time.monotonic():.6f}")
        pipe.send(dashscope.env)
        pipe.recv()


async def session(http, number, token, frames, everyone):
    async with http.ws_connect("/v1/transcriptions/stream") as live:
        await live.send_json({"type": "start", "token": token})
        assert (first := await live.receive_json())["type"] == "ready", first
        await everyone.wait()
        speaking = asyncio.create_task(speak(live, frames, random.Random(number).random() * FRAME_SECONDS))
        delays = []
        async for message in live:
            now, frame = time.monotonic(), message.json()
            assert frame["type"] != "error", frame
            if frame["type"] == "partial":
                delays.append(1000 * (now - float(frame["text"])))
        await speaking
        return delays


async def speak(live, frames, offset):
    start, frame = time.monotonic() + offset, clips.frames(clips.pcm())[3]
    for index in range(frames):
        await asyncio.sleep(start + index * FRAME_SECONDS - time.monotonic())
        await live.send_bytes(frame)
    await live.send_json({"type": "end"})


async def measure(port, sessions, frames):
    tokens = enumerate(islice(cycle(endpoint(port).tokens), sessions))
    everyone = asyncio.Barrier(sessions)
    async with (
        asyncio.timeout(frames * FRAME_SECONDS + 120),
        aiohttp.ClientSession(f"http://127.0.0.1:{port}", connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        each = await asyncio.gather(*(session(http, n, token, frames, everyone) for n, token in tokens))
    return [delay for delays in each for delay in delays]


def main(sessions, seconds):
    frames, load = round(seconds / FRAME_SECONDS), os.getloadavg()[0]
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=stand_in, args=[theirs], daemon=True).start()
    env = ours.recv() | {"SURELOOP_ASR_SESSIONS": str(sessions)}
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), Path(folder), env) as rig:
        dev = start_dev(rig)
        dev.wait_until_ready()
        delays = asyncio.run(measure(dev.port, sessions, frames))
    ours.send("stop")
    cuts = statistics.quantiles(delays, n=100)
    print(f"{sessions} sessions, {len(delays)} of {sessions * frames} partials; load beforehand {load:.1f}")
    print(f"p50 {cuts[49]:.1f} ms, p95 {cuts[94]:.1f} ms, p99 {cuts[98]:.1f} ms, max {max(delays):.1f} ms")
    return len(delays) >= sessions * frames and cuts[94] < TARGET_MS


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sessions", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=20)
    sys.exit(not main(**vars(parser.parse_args())))
