import os
import subprocess
import sys

import pytest

from sureloop_platform.model_cache.machine import default_threads
from tests.cli.local_model.support import until

PARENT = """
import asyncio, pathlib, sys
from sureloop_cli.local_model import LocalModel
model = LocalModel(pathlib.Path(sys.argv[1]), threads=1, report=lambda line: None)
asyncio.run(model.endpoint())
print(model.pid, flush=True)
sys.stdin.read()
"""


def running(pid):
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()
    # Where nothing reaps orphans, as in some containers, a dead one stays listed as a zombie.
    return bool(state) and not state.startswith("Z")


def test_the_server_dies_with_a_killed_parent(small_gguf, models):
    command = [sys.executable, "-c", PARENT, small_gguf]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert running(child)
        parent.kill()
    until(lambda: not running(child))


def test_closing_ends_the_child_and_is_no_failure(hub, start):
    hub.flowing.clear()
    model = start()
    model.close()
    assert not running(model.pid)
    assert not model.said("SURELOOP_MODEL")
    assert "shut down" in model.refusal()


def test_importing_needs_nothing_from_the_extra():
    code = "import sys, sureloop_cli.local_model; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"filelock", "gguf", "httpx2", "huggingface_hub", "numpy", "xllamacpp"} & set(loaded)


def test_a_missing_extra_is_reported_before_any_download(hub, start, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ModuleNotFoundError(name='xllamacpp')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    model = start()
    assert "`local` extra, which is not installed (no module named xllamacpp)" in model.failure()
    assert model.describe() == {"state": "missing", "detail": model.failure()}
    assert hub.requests == 0


def test_a_cache_that_cannot_be_written_is_reported(models, start):
    models.parent.write_text("a file where the folder should be")
    model = start()
    assert str(models.parent) in model.failure()
    assert model.describe()["state"] == "failed"


@pytest.mark.parametrize("cpus", [1, 2, 3])
def test_threads_leave_room_on_the_cpus_we_may_use(monkeypatch, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(cpus)), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    assert default_threads() == 1
