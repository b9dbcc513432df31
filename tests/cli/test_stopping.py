"""Ctrl-C on `sureloop dev`, in the middle of a write."""

import signal
import subprocess
import sys

import pytest

from sureloop.testing import Call, ScriptedModel
from tests.cli.support import write
from tests.harness.client import Chat
from tests.harness.sites import Dev
from tests.harness.stores import log_of
from tests.harness.waiting import until

TOOLS = """\
import asyncio, pathlib
from sureloop import Toolset

bank = Toolset("bank")

@bank.tool(timeout=120)
async def transfer() -> str:
    pathlib.Path("debited").touch()
    while not pathlib.Path("gate").exists():
        await asyncio.sleep(0.02)
    return "credited"
"""


@pytest.fixture
def transferring(tmp_path):
    write(tmp_path / "agents/teller.yaml", "{instructions: Help., tools: [transfer]}")
    write(tmp_path / "tools/bank.py", TOOLS)
    with ScriptedModel() as model, Dev(tmp_path, model.env | {"SURELOOP_DRAIN_SECONDS": "0.01"}, []) as site:
        model.add(Call("transfer"))
        model.respond = lambda _: "Done."
        chat = Chat(site, "teller")
        chat.start("go", stop_after=1).closed()
        until((tmp_path / "debited").exists)
        yield chat, site.services[0]


def interrupt(dev):
    dev.process.send_signal(signal.SIGINT)
    until(lambda: "Ctrl-C again" in dev.log.read_text())
    assert "for bank.transfer to finish" in dev.log.read_text()


@pytest.mark.parametrize("reloading", [False, True])
def test_the_write_finishes_and_its_result_reaches_the_log(transferring, tmp_path, reloading):
    chat, dev = transferring
    if reloading:
        write(tmp_path / "tools/bank.py", f"{TOOLS}# edited")
        until(lambda: "Waiting up to" in dev.log.read_text())
    interrupt(dev)
    (tmp_path / "gate").touch()
    assert (dev.process.wait(60), "credited" in log_of(chat)) == (0, True)


def test_a_second_ctrl_c_ends_it_at_once(transferring):
    _, dev = transferring
    interrupt(dev)
    dev.process.send_signal(signal.SIGINT)
    assert dev.process.wait(60) == -signal.SIGINT


def test_the_deadline_for_exiting_waits_for_writes():
    program = """
import asyncio, contextlib, signal
from sureloop import process, settings

@contextlib.asynccontextmanager
async def service():
    signal.raise_signal(signal.SIGTERM)
    yield
    with process.finishing("bank.transfer", 60):
        await asyncio.sleep(0.2)

process._CLOSING_SECONDS = 0.1
process.run_until_stopped(service(), settings.CommonSettings(drain_seconds=0.01))
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
