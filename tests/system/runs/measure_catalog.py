"""How soon a new runner's tools are offered. Not a test: run this file with `pytest -s`."""

import statistics
import sys
import time

import pytest

from tests.harness.client import Chat
from tests.harness.sites import Service
from tests.harness.waiting import until

TRIALS = 6


def seconds_until_offered(site, folder, name):
    """Each toolset is new to the cluster, so its topics must be made and found as well."""
    source = f"from sureloop import Toolset\nnew = Toolset({name!r})\nnew.add(lambda: 1, name='one')"
    (folder / "new.py").write_text(source)
    env = {
        key: value for key, value in site.env.items() if key.startswith(("SURELOOP_KAFKA", "SURELOOP_TOOLS"))
    }
    runner = Service(name, ["new.py"], env, folder, [sys.executable, "-m", "sureloop.tools"])
    chat, began = Chat(site, "probe"), time.monotonic()

    def offered(gateway):
        time.sleep(0.05)
        tools = chat.request("GET", "/v1/tools", gateway=gateway).json()["tools"]
        return any(tool["toolset"] == name and tool["available"] for tool in tools)

    try:
        runner.spawn()
        until(lambda: time.sleep(0.05) or runner.is_ready())
        ready = time.monotonic()
        until(lambda: offered(0) and offered(1))
        return time.monotonic() - began, time.monotonic() - ready
    finally:
        runner.kill()


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_measure(site, tmp_path):
    times = [seconds_until_offered(site, tmp_path, f"new{trial}") for trial in range(TRIALS)]
    for since, seconds in zip(("launch", "ready"), zip(*times, strict=True), strict=True):
        print(f"\nFrom {since}: median {statistics.median(seconds):.1f} s, worst {max(seconds):.1f} s")
