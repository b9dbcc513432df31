import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from sureloop_storage.refusals import Refused
from tests.harness.waiting import until
from tests.storage.images.samples import photo
from tests.storage.images.workers import LARGE, status

SMALL = photo("JPEG")

PARENT = """
import asyncio, sys
from sureloop_storage.decoders.pool import Decoders

async def main():
    pool = Decoders(250_000)
    await pool.normalise(sys.stdin.buffer.read())
    print(pool.pids[0], any(name in sys.modules for name in ("PIL", "pi_heif")), flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


def ended(pid):
    return status(pid, "State") in (None, "Z")


async def frozen_mid_decode(pool):
    """Upload LARGE, and stop its worker once the pixels begin to fill its memory."""

    def freeze():
        for pid in pool.pids:
            if int(status(pid, "VmRSS") or 0) > 70_000:
                os.kill(pid, signal.SIGSTOP)
                return pid
        return None

    upload = asyncio.create_task(pool.normalise(LARGE))
    return upload, await asyncio.to_thread(until, freeze)


async def failure(upload):
    with pytest.raises(Refused) as caught:
        await upload
    assert caught.value.code == "decoder_failed"
    return caught.value.message


async def test_workers_start_when_needed_and_each_caller_gets_its_own_answer(make_pool):
    pool = make_pool()
    assert pool.pids == []
    images = await asyncio.gather(*(pool.normalise(photo("PNG", (width, 20))) for width in range(20, 40)))
    assert [image.width for image in images] == list(range(20, 40))
    assert len(pool.pids) == 2


async def test_a_refusal_keeps_the_worker(make_pool):
    pool = make_pool()
    with pytest.raises(Refused):
        await pool.normalise(SMALL[:100])
    (pid,) = pool.pids
    await pool.normalise(SMALL)
    assert pool.pids == [pid]


@pytest.mark.parametrize("workers", [1, 2])
async def test_a_worker_killed_mid_decode_costs_only_its_own_upload(make_pool, workers):
    pool = make_pool(workers=workers)
    doomed, pid = await frozen_mid_decode(pool)
    others = asyncio.gather(*(pool.normalise(SMALL) for _ in range(4)))
    await asyncio.sleep(0)  # the others are now running or queued
    os.kill(pid, signal.SIGKILL)
    assert "stopped while reading" in await failure(doomed)
    assert [image.width for image in await others] == [40] * 4
    assert pid not in pool.pids


async def test_a_worker_that_hangs_is_ended_and_the_queue_moves_on(make_pool):
    pool = make_pool(workers=1, seconds=2)
    doomed, pid = await frozen_mid_decode(pool)
    queued = asyncio.create_task(pool.normalise(SMALL))
    assert "more than 2 seconds" in await failure(doomed)
    assert ended(pid)
    assert (await queued).width == 40


async def test_an_idle_worker_that_died_costs_no_upload(make_pool):
    pool = make_pool()
    await pool.normalise(SMALL)
    os.kill(pool.pids[0], signal.SIGKILL)  # the pool has no time to notice
    assert (await pool.normalise(SMALL)).width == 40


async def test_a_cancelled_upload_leaves_no_answer_for_the_next(make_pool):
    pool = make_pool(workers=1)
    cancelled, pid = await frozen_mid_decode(pool)
    os.kill(pid, signal.SIGCONT)
    cancelled.cancel()
    assert (await pool.normalise(SMALL)).width == 40
    assert cancelled.cancelled()
    assert ended(pid)


async def test_cancelling_at_any_early_step_leaves_the_pool_whole(make_pool):
    pool = make_pool(workers=1)
    for steps in range(12):
        upload = asyncio.create_task(pool.normalise(LARGE))
        for _ in range(steps):
            await asyncio.sleep(0)
        upload.cancel()
        await asyncio.wait([upload])
    assert (await pool.normalise(SMALL)).width == 40
    assert len(pool.pids) == 1


async def test_passing_the_memory_limit_costs_only_that_upload(make_pool):
    pool = make_pool(memory_bytes=200 * 2**20)
    assert "too much memory" in await failure(pool.normalise(LARGE))
    assert (await pool.normalise(SMALL)).width == 40


async def test_a_worker_that_cannot_start_is_a_refusal(make_pool, monkeypatch):
    pool = make_pool()
    for program in ("/bin/false", "/no/such/python"):
        monkeypatch.setattr(sys, "executable", program)
        assert "could not start" in await failure(pool.normalise(SMALL))
    assert pool.pids == []


async def test_closing_refuses_what_is_left_and_ends_every_worker(make_pool):
    pool = make_pool(workers=1)
    running, pid = await frozen_mid_decode(pool)
    queued = asyncio.create_task(pool.normalise(SMALL))
    await pool.close()
    assert ended(pid)
    for upload in (running, queued, pool.normalise(SMALL)):
        assert "shutting down" in await failure(upload)
    assert pool.pids == []


async def test_a_worker_inherits_no_settings(make_pool, monkeypatch):
    monkeypatch.setenv("SURELOOP_SERVICE_SECRET", "made-up-for-this-test")
    pool = make_pool()
    await pool.normalise(SMALL)
    environment = await asyncio.to_thread(Path(f"/proc/{pool.pids[0]}/environ").read_bytes)
    assert b"PYTHONPATH=" in environment
    assert b"made-up-for-this-test" not in environment


def test_the_parent_loads_no_decoder_and_its_workers_die_with_it():
    with subprocess.Popen(
        [sys.executable, "-c", PARENT], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        try:
            parent.stdin.write(SMALL)
            parent.stdin.close()
            pid, loaded = parent.stdout.readline().decode().split()
            # Holding the worker's input open shows that it does not rely on seeing that close.
            with open(f"/proc/{pid}/fd/0", "wb"):
                parent.kill()
                until(lambda: ended(pid))
        finally:
            parent.kill()
    assert loaded == "False"
