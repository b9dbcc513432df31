"""Speaking to the asr service, and reading its frames."""

import asyncio
import os
import subprocess

from benchmarks.speech import clips

END = {"type": "end"}


async def speak(live, audio, size=3200):
    for frame in clips.frames(audio, size):
        await live.send_bytes(frame)


async def up_to(live, kind):
    frames = [await live.receive_json()]
    while frames[-1]["type"] != kind:
        assert frames[-1]["type"] != "error", frames
        frames.append(await live.receive_json())
    return frames


async def rest(live):
    """Every frame until the socket closes."""
    return [message.json() async for message in live]


def texts(frames, kind):
    return [frame["text"] for frame in frames if frame["type"] == kind]


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def children(module):
    """The ids of this process's children that run `module`."""
    table = subprocess.run(
        ["ps", "-ww", "-eo", "pid=,ppid=,args="], capture_output=True, text=True, check=True
    )
    rows = [line.split() for line in table.stdout.splitlines()]
    return [int(row[0]) for row in rows if int(row[1]) == os.getpid() and module in row]
