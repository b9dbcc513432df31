"""`sureloop.Client` and `sureloop.AsyncClient` against a real `sureloop dev`."""

import asyncio
import io
import signal
import subprocess
import sys

import pytest
from PIL import Image

from sureloop import AsyncClient, Client, ClientError
from sureloop.testing import Call, Hold, HttpError, Reply
from tests.cli.support import FlakyProxy
from tests.harness.sites import token


@pytest.fixture
def client(site, chat):
    return Client(site.gateways[0].url, token(chat.user), timezone="Asia/Tokyo")


def test_the_two_clients_have_the_same_methods():
    def public(kind):
        return {name for name in vars(kind) if not name.startswith("_")}

    assert public(Client) == public(AsyncClient)


def test_a_conversation_with_an_approval_and_a_question(client, model, chat):
    model.add(Reply("One moment.", Call("pay", {"cents": 5})), "Paid.")
    model.add(Call("ask_user", {"question": "Room?"}), "Booked.")
    asked = client.run("probe", "Pay.", thread="a b?#%字")
    assert (asked.status, asked.text, asked.thread) == ("waiting", "One moment.", "a b?#%字")
    assert [it["id"] for it in client.approvals()] == [asked.approvals[0].interrupt_id]
    assert client.wait(asked.thread).approvals == asked.approvals
    paid = client.approve(asked, edit={"cents": 4})
    assert (paid.text, [(it.name, it.arguments) for it in paid.calls]) == ("Paid.", [("pay", {"cents": 4})])
    assert client.approve(asked).approvals == []
    assert chat.site.effects(chat.user) == ["pay 4"]
    assert client.answer(client.run("secretary", "Book."), "Red").calls[0].value == {"answer": "Red"}
    assert len(client.request("GET", "/v1/threads", params={"archived": False})["threads"]) == 2


async def test_the_blocking_client_works_inside_a_running_loop_and_a_run_id_is_one_run(client, model):
    model.add('{"n": 3}', "Hello.")
    first = client.run("counter", "Count.", run_id="job-7")
    assert [it["type"] for it in client.stream("probe", "Hi.", thread=first.thread)][-1] == "RUN_FINISHED"
    again = client.run("counter", "Count.", run_id="job-7")
    assert (first.result, again.result, again.text, len(model.requests)) == (
        {"n": 3},
        {"n": 3},
        first.text,
        2,
    )


def test_a_refusal_raises_and_a_failed_run_does_not(client, model):
    with pytest.raises(ClientError, match="needs the scope member") as raised:
        client.run("members", "Hi.")
    assert (raised.value.status, raised.value.code, raised.value.field) == (403, "missing_scope", "agent")
    model.add(HttpError(401, "bad key"))
    turn = client.run("probe", "Hi.")
    assert (turn.status, turn.error) == ("failed", "model_failed")


def test_files_go_up_and_come_down(client, model, tmp_path):
    (tmp_path / "报告 1.txt").write_text("The code is 4711.")
    Image.new("RGB", (40, 40)).save(picture := io.BytesIO(), "PNG")
    text, image = client.upload(tmp_path / "报告 1.txt"), client.upload(picture.getvalue(), name="a.png")
    assert (text["name"], client.download(text["id"])) == ("报告 1.txt", b"The code is 4711.")
    client.run("probe", "Read these.", files=[text, image["id"]])
    assert all(part in str(model.requests[0].messages) for part in ("4711", "data:image/"))


@pytest.mark.parametrize(
    "cut_at", [b"HTTP/1.1 2", b"RUN_STARTED", b"two", b"TOOL_CALL_ARGS", b"RUN_FINISHED"]
)
async def test_a_cut_connection_loses_and_repeats_nothing(site, model, chat, cut_at):
    hold, failures = Hold(), []
    model.add(Reply("one two ", *[hold][: cut_at == b"two"], "three", Call("save")), " four")
    with FlakyProxy(site.gateways[0].port, cut_at, hold.release) as proxy:
        turn = await AsyncClient(proxy.url, token(chat.user), on_retry=failures.append).run("probe", "Count.")
    assert [it.code for it in failures] == ["connection_lost"]
    streamed = "".join(it["delta"] for it in turn.events if it["type"] == "TEXT_MESSAGE_CONTENT")
    assert (streamed, turn.text) == ("one two three four", "one two three\n\n four")
    kinds = [it["type"] for it in turn.events]
    assert [kinds.count(it) for it in ("RUN_STARTED", "TOOL_CALL_START", "TOOL_CALL_ARGS")] == [1, 1, 1]
    assert (len(model.requests), len(site.effects(chat.user))) == (2, 1)


def test_a_decision_whose_answer_was_lost_is_not_an_error(site, client, model, chat):
    model.add(Call("pay", {"cents": 5}), "Paid.")
    turn = client.run("probe", "Pay.")
    with FlakyProxy(site.gateways[0].port, b'"status"', lambda: None) as proxy:
        decided = Client(proxy.url, token(chat.user)).decide(turn.approvals[0].interrupt_id, True)
    assert (decided["status"], proxy.requests.count(b"POST /v1/approvals")) == ("approved", 2)
    assert client.wait(turn.thread).text == "Paid."
    with pytest.raises(ClientError, match="already_decided"):
        client.decide(decided["id"], True)


async def test_a_cancelled_task_cancels_its_run_and_leaving_a_stream_does_not(site, client, model, chat):
    first, second = Hold(), Hold()
    model.add(Reply("Once ", first, "upon."), Reply("Twice ", second, "upon."))
    running = asyncio.create_task(
        AsyncClient(site.gateways[0].url, token(chat.user)).run("probe", "Tell.", thread=chat.thread)
    )
    await asyncio.to_thread(first.reached.wait, 60)
    running.cancel()
    await asyncio.wait([running])
    assert (running.cancelled(), client.wait(chat.thread).status) == (True, "cancelled")
    next(it for it in client.stream("probe", "Again.", thread=chat.thread) if "delta" in it)
    second.release()
    assert (client.wait(chat.thread).text, client.cancel(chat.thread)) == ("Twice upon.", False)


SCRIPT = """
import sys, sureloop
assert "aiohttp" not in sys.modules
client = sureloop.Client(*sys.argv[1:3])
left_open = client.stream("probe", "Tell.", thread=sys.argv[3])
next(left_open)
try:
    client.run("probe", "Tell.", thread="interrupted")
except KeyboardInterrupt:
    print("interrupted")
"""


def test_ctrl_c_cancels_the_run_and_the_process_ends_quietly(site, client, model, chat):
    holds = Hold(), Hold()
    model.add(*(Reply("Once ", hold, "upon.") for hold in holds))
    command = [sys.executable, "-Wdefault", "-c", SCRIPT, site.gateways[0].url, token(chat.user), chat.thread]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as script:
        reached = [hold.reached.wait(60) for hold in holds]
        script.send_signal(signal.SIGINT)
        assert (script.communicate(timeout=60)[0], reached) == ("interrupted\n", [True, True])
    assert client.wait("interrupted").status == "cancelled"
    assert client.cancel(chat.thread)
