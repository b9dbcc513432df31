"""`sureloop threads` and `sureloop calls`."""

import asyncio
import os
import subprocess
import time

from sureloop.database.engine import Database
from sureloop.protocol.events import CallAnswered
from sureloop.protocol.topics import RESULTS
from sureloop.protocol.values import Caller, Outcome, Thread
from sureloop.testing import Call, Hold, Reply
from sureloop_cli.commands import DEFAULT_URL
from sureloop_cli.ops.on_call import records
from sureloop_cli.serve.migrate import embedded_database, migrate_platform
from sureloop_platform.thread.entries import RunJoined
from sureloop_platform.thread.state import State, Turn
from sureloop_platform.thread.store import ThreadLog
from tests.harness.client import Chat
from tests.harness.sites import HTTP
from tests.harness.waiting import until
from tests.system.operations.support import bus_with, cli, listing, login

TRACE = "0af7651916cd43dd8448eb211c80319c"
TRACED = {"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
STEERING = "\x1b]0;x\x07\x9b2J\u202e\nforged"


def key_of(chat):
    return Thread(user_id=chat.user, id=chat.thread).key


def is_harmless(output):
    return "\nforged" not in output and all(line.isprintable() for line in output.split("\n"))


def test_a_thread_is_shown_with_its_trace_and_without_its_words_unless_they_are_asked_for(laptop, model):
    chat = Chat(laptop, "probe", user=f"sam{STEERING}")
    model.add(Reply(Call("echo", {"text": f"PRIVATE{STEERING}"}), Call("nonesuch")), f"PRIVATE{STEERING}")
    chat.say(f"PRIVATE{STEERING}", headers=TRACED)

    shown = listing("threads", "show", key_of(chat), *laptop.data)
    assert shown == listing("threads", "show", chat.user, chat.thread, *laptop.data)
    assert (shown["status"], shown["user"], shown["trace"]) == ("completed", chat.user, TRACE)
    finished = [row["details"] for row in shown["timeline"] if row["kind"] == "call_finished"]
    assert [(row["outcome"], row.get("guard")) for row in finished] == [
        ("unknown_tool", "known_tool"),
        ("ok", None),
    ]
    assert {row["trace"] for row in shown["timeline"]} == {TRACE}
    assert (
        listing("threads", "show", key_of(chat), "--last", 2, *laptop.data)["timeline"]
        == shown["timeline"][-2:]
    )

    for form in ([], ["--json"]):
        bare = cli("threads", "show", key_of(chat), *form, *laptop.data).stdout
        full = cli("threads", "show", key_of(chat), "--content", *form, *laptop.data).stdout
        # The message, the arguments, the result and the answer.
        assert (bare.count("PRIVATE"), full.count("PRIVATE")) == (0, 4)
        assert TRACE in bare
        assert is_harmless(bare + full)

    assert chat.request("DELETE", f"/v1/threads/{chat.thread}").status_code == 204
    deleted = cli("threads", "show", key_of(chat), "--content", *laptop.data).stdout
    assert "deleted" in deleted
    assert "PRIVATE" not in deleted


def test_a_wrong_name_or_folder_is_explained(laptop, tmp_path):
    for arguments, message in (
        (["0" * 32, *laptop.data], "There is no thread 0000"),
        (["my-thread", *laptop.data], "by its user and its id"),
        (["sam", "my-thread"], "There is no database in .sureloop"),
    ):
        result = cli("threads", "show", *arguments)
        assert (result.exit_code, message in result.output) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_a_user_who_may_not_read_the_tables_is_told_so(secured):
    # A role that every server has, with no rights to our tables.
    url = secured.env["SURELOOP_DATABASE_URL"] + "&options=-c%20role%3Dpg_monitor"
    result = cli("threads", "stuck", env={"SURELOOP_DATABASE_URL": url})
    assert (result.exit_code, "permission denied for table" in result.output) == (1, True)


def test_cancel_stops_a_run_and_its_queue(secured, model):
    chat = Chat(secured, "probe")
    model.add(Call("wait"))
    running = chat.start("wait")
    until(lambda: secured.effects(chat.user))
    queued = chat.other_device().start("next").wait_for("RUN_STARTED")
    [stuck] = listing("threads", "stuck", "--running", 0, env=secured.env)
    assert (stuck["key"], stuck["why"], stuck["waiting_for"]) == (
        key_of(chat),
        "long_running",
        ["tool probe.wait"],
    )

    assert "has stopped" in cli("threads", "cancel", stuck["key"], "--wait", 120, env=secured.env).stdout
    assert [run.finish().outcome for run in (running, queued)] == ["cancelled", "cancelled"]
    admin = Chat(secured, "probe", scope="sureloop:admin")
    [audited] = admin.request("GET", "/v1/admin/audit?tool=sureloop:threads.cancel").json()["calls"]
    assert (audited["arguments"], audited["outcome"]) == ({"user": chat.user, "thread": key_of(chat)}, "ok")
    assert "nothing to cancel" in cli("threads", "cancel", stuck["key"], env=secured.env).stdout


def test_under_dev_cancel_prints_a_command_that_does_it(laptop, model):
    chat = Chat(laptop, "probe", user="-o'brien $(touch hacked)")
    model.add(Reply("Half", Hold()))
    running = chat.start("talk").wait_for_text("Half")
    result = cli("threads", "cancel", key_of(chat), *laptop.data, env=laptop.env)
    assert result.exit_code == 1
    command = result.output.splitlines()[-1].replace(DEFAULT_URL, laptop.gateways[0].url)
    # The test's machine need not have curl.
    shell = f'curl() {{ printf "%s\\n" "$@"; }}\n{command}'
    words = subprocess.check_output(["sh", "-c", shell], env=os.environ | laptop.env, text=True).splitlines()
    _, method, _, header, url = words
    assert HTTP.request(method, url, headers=[header.split(": ")]).status_code == 202
    assert running.finish().outcome == "cancelled"


def test_an_unknown_call_is_listed_until_its_result_comes(secured, model, broker, authority):
    chat = Chat(secured, "probe")
    model.add(Call("ship"))
    running = chat.start("ship", headers=TRACED)
    until(lambda: secured.effects(chat.user))
    chat.cancel()
    assert running.finish().error_codes == ["outcome_unknown"]

    [call] = listing("calls", "unknown", "--hours", 1, env=secured.env)
    assert call["call_id"] == running.of("TOOL_CALL_START")[0]["toolCallId"]
    assert (call["tool"], call["user"], call["trace"]) == ("probe.ship", chat.user, TRACE)
    assert "arguments" not in call
    assert listing("calls", "unknown", "--content", env=secured.env) == [call | {"arguments": "{}"}]
    admin = Chat(secured, "probe", scope="sureloop:admin")
    [audited] = admin.request("GET", "/v1/admin/audit?tool=sureloop:calls.unknown").json()["calls"]
    assert audited["arguments"]["call"] == call["call_id"]
    assert call["call_id"] in cli("calls", "unknown", env=secured.env).stdout

    async def answer_late():
        thread, done = Thread(user_id=chat.user, id=chat.thread), Outcome(content="shipped")
        async with bus_with(**login(broker, authority, "sureloop")) as bus:
            late = CallAnswered(thread=thread, call_id=call["call_id"], reply=done, at=time.time())
            await bus.publish(RESULTS, thread.key, late)

    asyncio.run(answer_late())
    until(lambda: listing("calls", "unknown", env=secured.env) == [])


def test_stuck_tells_each_trouble_from_a_healthy_wait(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PAGE", 2)
    now, url = time.time(), embedded_database(tmp_path, "sureloop")

    def turn(**fields):
        common = {"number": 1, "run_ids": ["run"], "agent": "a", "agent_version": "v", "requested_at": 0}
        return State(head=1, turns=1, turn=Turn(**common, caller=Caller(), **fields))

    threads = {
        "fine": (turn(running_since=now, seconds_left=3000), now + 600),
        "waiting for a person": (turn(), now + 86400),
        "ended": (State(head=1, turns=1), None),
        "overdue": (turn(running_since=now - 5000, seconds_left=9000), now - 4000),
        "past_limit": (turn(running_since=now - 3300, seconds_left=300), now + 600),
        "long_running": (turn(running_since=now - 2000, seconds_left=9000), now + 600),
        "not_erased": (State(head=1, unerased=[0]), now + 5),
    }

    async def store():
        await migrate_platform(url)
        database = Database(url)
        for name, (state, due_at) in threads.items():
            entry = RunJoined(seq=1, at=now - 1000, run_id="run")
            assert await ThreadLog(database).append(Thread(user_id=STEERING, id=name), [entry], state, due_at)
        await database.close()

    asyncio.run(store())
    arguments = ["threads", "stuck", "--grace", 300, "--data", tmp_path]
    troubles = ("overdue", "past_limit", "long_running", "not_erased")
    assert [(row["thread"], row["why"]) for row in listing(*arguments)] == [(why, why) for why in troubles]
    table = cli(*arguments).stdout
    assert (len(table.splitlines()), is_harmless(table)) == (5, True)
