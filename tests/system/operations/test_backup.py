"""The commands in docs/operations/backup.md, and what that page says of a restore."""

import os
import re
import subprocess
import sys
from pathlib import Path

from sureloop.testing import Call
from tests.harness import ROOT
from tests.harness.client import Chat, approve
from tests.system.operations.support import cli, listing, unavailable

PAGE = ROOT / "docs/operations/backup.md"


def test_a_restored_log_forgets_later_runs_and_its_ledger_keeps_a_write_from_repeating(
    secured, model, new_database, tls_postgres, tls_redis
):
    back_up, restore = re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.S)
    programs = [tls_postgres._bin, Path(tls_redis._prepare()[0]).parent, Path(sys.executable).parent]

    def run(commands):
        path = os.pathsep.join([*map(str, programs), os.environ["PATH"]])
        subprocess.run(["sh", "-ec", commands], env=os.environ | secured.env | {"PATH": path}, check=True)

    payer, later = Chat(secured, "probe"), Chat(secured, "probe")
    model.add(Call("pay", {"cents": 5}), "Paid.", "Hello.", "Paid, as I said.")
    [interrupt] = payer.say("pay").interrupts
    before = payer.history()
    assert cli("tools", "off", "probe.tip", env=secured.env).exit_code == 0
    run(back_up)
    assert payer.other_device(with_history=True).resume(approve(interrupt)).results == ["paid 5"]
    later.say("hello")

    [platform] = secured.loops
    assert platform.stop() == 0
    secured.env["SURELOOP_DATABASE_URL"] = new_database()
    run(restore)
    platform.start()

    assert later.request("GET", f"/v1/threads/{later.thread}/history").status_code == 404
    assert "tip" in unavailable(later), "a switch outlasts the process, and holds from the first request"
    assert cli("tools", "on", "probe.tip", env=secured.env).exit_code == 0
    assert payer.history() == before
    assert payer.resume(approve(interrupt)).results == ["paid 5"]
    assert secured.effects(payer.user) == ["pay 5"]
    assert listing("threads", "stuck", env=secured.env) == []
