"""An agent as an MCP server, where copies of a call reach different gateways."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sureloop.testing import Call, Hold, Reply
from tests.harness.client import ask_by_mcp


@pytest.mark.parametrize("thread", [None, "t"])
def test_copies_of_a_call_that_arrive_together_run_once(site, model, chat, thread):
    hold = Hold()
    model.add(Reply(hold, Call("save")), "Saved.")
    all_stored = threading.Barrier(4, hold.release, timeout=60)
    with ThreadPoolExecutor(4) as pool:
        answers = list(
            pool.map(
                lambda n: ask_by_mcp(chat, "Save.", thread, gateway=n, meanwhile=all_stored.wait), range(4)
            )
        )
    assert {(it["thread_id"], it["text"]) for it in answers} == {(answers[0]["thread_id"], "Saved.")}
    assert (len(model.requests), len(site.effects(chat.user))) == (2, 1)
