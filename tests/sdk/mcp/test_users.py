"""What a server remembers of one user reaches no other."""

import asyncio
import json
import os
from pathlib import Path

import pytest

from sureloop import McpToolset
from sureloop.protocol.values import ON_ERASE, Thread
from tests.harness.ports import until
from tests.sdk.bench import gist, make_call, message
from tests.sdk.mcp.http_server import KEY, HttpServer
from tests.sdk.mcp.support import lines, odd_toolset


def call_of(lite, user, arguments, tool="ship"):
    return lite.call(tool, arguments, thread=Thread(user_id=user, id="t"))


async def note(lite, replica, user):
    return json.loads(gist(await replica.answer(call_of(lite, user, {"do": "note", "text": user}))))


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [["ann"], ["bob"], ["ann", "ann"]]),
        ({"shared": True}, [["ann"], ["ann", "bob"], ["ann", "bob", "ann"]]),
    ],
)
async def test_each_user_has_their_own_process_unless_it_is_shared(lite, tmp_path, options, expected):
    lite.toolset = odd_toolset(tmp_path, "ship", **options)
    replica = await lite.start()
    assert [(await note(lite, replica, user))["notes"] for user in ("ann", "bob", "ann")] == expected
    await replica.stop()
    assert not any(map(is_running, lines(tmp_path / "starts")))


async def test_an_erased_users_process_ends_before_the_teams_own_hook(lite, tmp_path):
    lite.toolset, running = odd_toolset(tmp_path, "ship"), []
    lite.toolset.on_erase(lambda _: running.extend(map(is_running, lines(tmp_path / "starts"))))
    replica = await lite.start()
    for user in ("ann", "bob"):
        await note(lite, replica, user)
    assert (await replica.answer(make_call(ON_ERASE, "idempotent"))).error is None
    assert running == [True, False, True]
    assert [(await note(lite, replica, user))["notes"] for user in ("ann", "bob")] == [
        ["ann"],
        ["bob", "bob"],
    ]


async def test_each_user_has_their_own_http_session(lite, tmp_path):
    (http := HttpServer(tmp_path)).start(with_sessions=True)
    lite.push_async_callback(asyncio.to_thread, http.stop)
    headers = {"Authorization": f"Bearer {KEY}", "X-User": "{user}"}
    lite.toolset = McpToolset("notes", url=http.url, headers=headers)
    replica = await lite.start()
    ann, bob, again = [
        json.loads(gist(await replica.answer(call_of(lite, user, {}, "session"))))
        for user in ("ann", "bob", "ann")
    ]
    assert (ann == again, len({*ann, *bob})) == (True, 4)


async def with_own_keys(lite, tmp_path, **options):
    """Each call has a new key, as with `ctx.token`. The server takes those in `http.keys`."""

    def headers(ctx):
        key = f"{ctx.user_id}-k3y-{ctx.call_id}" if ctx.user_id else KEY
        return {"Authorization": f"Bearer {key}", "X-User": ctx.user_id}

    def call(user, tool="session", arguments=None):
        made = call_of(lite, user, arguments or {}, tool)
        http.keys.add(key := f"{user}-k3y-{made.call_id}")
        return made, key

    (http := HttpServer(tmp_path, **options)).start(with_sessions=True)
    lite.push_async_callback(asyncio.to_thread, http.stop)
    lite.toolset = McpToolset("notes", url=http.url, headers=headers)
    return http, await lite.start(), call


async def test_each_call_carries_its_own_headers_in_its_users_one_session(lite, tmp_path):
    http, replica, call = await with_own_keys(lite, tmp_path)
    calls = [call(user) for user in ("ann", "bob", "ann", "ann")]
    outcomes = await asyncio.gather(*(replica.answer(made) for made, _ in calls))
    ann, bob, *again = [json.loads(gist(outcome)) for outcome in outcomes]
    assert (ann[1], bob[1], again, ann[0] != bob[0]) == ("ann", "bob", [ann, ann], True)
    sent = {(it.get("mcp-session-id"), it["x-user"], it["authorization"]) for it in http.seen}
    expected = {
        (own[0], own[1], f"Bearer {key}") for own, (_, key) in zip([ann, bob, *again], calls, strict=True)
    }
    assert {it for it in sent if it[0] in (ann[0], bob[0])} == expected


@pytest.mark.parametrize("sse", [False, True])
async def test_a_refused_key_is_mended_by_the_next_calls_and_no_key_is_shown(lite, tmp_path, caplog, sse):
    http, replica, call = await with_own_keys(lite, tmp_path, sse=sse)
    refused, key = call("ann", "save_note", {"text": "first"})
    http.keys.remove(key)
    assert "was not run" in message(await replica.answer(refused))
    made, key = call("ann", "save_note")
    quoting = made.model_copy(update={"arguments": json.dumps({"text": key})})
    assert gist(await replica.answer(quoting)) == "Saved [secret]."
    assert (lines(tmp_path / "notes"), "-k3y-" in caplog.text) == ([key], False)


@pytest.mark.parametrize("options", [{"url": "http://127.0.0.1:9", "shared": True}, {"command": ["notes"]}])
def test_a_users_headers_need_a_session_of_their_own_over_http(options):
    with pytest.raises(ValueError, match="`headers`"):
        McpToolset("notes", headers=lambda ctx: {}, **options)


async def test_a_full_pool_closes_the_longest_idle_session(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship", sessions=2)
    replica = await lite.start()
    ann, bob, _, cy = [await note(lite, replica, user) for user in ("ann", "bob", "ann", "cy")]
    assert (cy["notes"], is_running(ann["pid"]), is_running(bob["pid"])) == (["cy"], True, False)


async def test_a_session_in_use_is_neither_closed_nor_shared(lite, tmp_path):
    overrides = {"quick": {"timeout": 1}}
    lite.toolset = odd_toolset(tmp_path, "ship", "quick", sessions=1, idle_seconds=0.01, overrides=overrides)
    replica = await lite.start()
    await replica.send(held := call_of(lite, "ann", {"do": "hold"}))
    await until(lambda: lines(tmp_path / "calls"))
    await replica.send(patient := call_of(lite, "bob", {"do": "note", "text": "bob"}))
    assert "was not run" in message(await replica.answer(call_of(lite, "cy", {}, "quick")))
    assert len(lines(tmp_path / "starts")) == 2
    (tmp_path / "gate").touch()
    assert gist(await replica.reply(held)) == "ship ran"
    bob = json.loads(gist(await replica.reply(patient)))
    assert (bob["notes"], lines(tmp_path / "starts")[2:]) == (["bob"], [str(bob["pid"])])
    await until(lambda: not is_running(bob["pid"]))
    assert (await note(lite, replica, "bob"))["notes"] == ["bob"]


async def test_more_users_than_sessions_are_all_served_apart(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship", sessions=2, defaults={"effect": "read", "timeout": 120})
    replica, users = await lite.start(), list("abcabdea")
    answers = await asyncio.gather(*(note(lite, replica, user) for user in users))
    assert [set(answer["notes"]) for answer in answers] == [{user} for user in users]
    assert sum(map(is_running, lines(tmp_path / "starts"))) <= 3


async def test_a_users_process_that_cannot_start_runs_nothing_and_stops_nobody_else(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship")
    replica = await lite.start()
    await note(lite, replica, "ann")
    (tmp_path / "down").touch()
    assert "was not run" in message(await replica.answer(call_of(lite, "bob", {})))
    assert ((await note(lite, replica, "ann"))["notes"], lite.toolset.problems) == (["ann", "ann"], [])


async def test_any_user_id_names_a_file_of_its_own_inside_the_folder(lite, tmp_path):
    lite.toolset = odd_toolset(tmp_path, "ship", env={"NOTES": "/data/{user}.json"})
    replica = await lite.start()
    homes = {Path((await note(lite, replica, user))["home"]) for user in ("ann", "../ann", "nobody")}
    assert ({home.parent for home in homes}, len(homes - {Path("/data/nobody.json")})) == ({Path("/data")}, 3)
