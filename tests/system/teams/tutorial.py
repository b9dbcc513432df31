"""The tutorial's files and commands, taken from its page."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx

from sureloop.testing import Call
from tests.harness import ROOT
from tests.harness.client import Chat, approve
from tests.harness.sites import HTTP
from tests.harness.waiting import until

PAGE = (ROOT / "docs/start/tutorial.md").read_text()


def write_files(folder):
    for name, source in re.findall(r"```\w+\n# (\S+)\n(.*?)```", PAGE, re.S):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source)


def arguments_of(command):
    return shlex.split(re.search(rf"^{command}(.*)", PAGE, re.M)[1])


@contextmanager
def payments_api(folder, port, gateway):
    def answers():
        assert process.poll() is None
        with suppress(httpx.TransportError):
            return HTTP.get(f"http://127.0.0.1:{port}/orders").status_code == 401

    env = os.environ | {"PORT": str(port), "GATEWAY_URL": gateway.url, "no_proxy": "127.0.0.1"}
    with subprocess.Popen([sys.executable, "payments.py"], cwd=folder, env=env) as process:
        try:
            until(answers)
            yield
        finally:
            process.kill()


def play(request):
    """A model that makes the call which the user spells out, and then says so."""
    if request.last["role"] == "tool":
        return "Done."
    return Call(*json.loads(request.last_user_text))


def ask_for(chat, tool, **arguments):
    return chat.say(json.dumps([tool, arguments]))


def refund_as_the_tutorial_says(site):
    chat = Chat(site, "refunder", user="dev")
    # A thread stays with one loop, which may hear of a new toolset a moment after its runner is ready.
    until(lambda: not ask_for(chat, "list_orders").errors)
    small = ask_for(chat, "refund", order_id="7", cents=5000)
    assert json.loads(small.results[0]) == {
        "type": "refund_card.v1",
        "version": "v1",
        "data": {"order_id": "7", "cents": 5000},
        "actions": [{"type": "link", "label": "Open", "target": "/orders/7"}],
    }
    [question] = ask_for(chat, "refund", order_id="7", cents=4900).interrupts
    assert question["message"] == "Refund $49.00 of order 7?"
    assert chat.resume(approve(question)).text == "Done."
    assert json.loads(ask_for(chat, "list_orders").results[0])["7"]["refunded_cents"] == 9900
    stranger = Chat(site, "refunder")
    until(lambda: not ask_for(stranger, "list_orders").errors)
    errors = ask_for(stranger, "refund", order_id="7", cents=1).errors
    assert errors == [{"code": "tool_failed", "message": "The user has no such order."}], errors
