"""One `sureloop dev`, edited while it runs. Each test leaves the project working."""

import asyncio
import itertools
import os
import socket
import threading
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from sureloop.process import listen
from sureloop.testing import Call, Hold, Reply, ScriptedModel
from sureloop_cli.dev import importing
from sureloop_cli.dev.edits import differences, stamps_of
from sureloop_cli.dev.generations import Generations
from sureloop_cli.dev.parts import Parts
from sureloop_cli.local_model import LocalModel
from sureloop_cli.project.folders import project_toolsets
from tests.cli.support import write
from tests.harness.client import Chat, approve
from tests.harness.sites import HTTP, Dev, token
from tests.harness.waiting import until

TOOLS = """\
import os, pathlib, time
from prometheus_client import Counter, Gauge
from sureloop import Toolset
from . import _words

GREETINGS = Counter("shop_greetings", "Made at import.")

async def connect():
    Gauge("shop_open", "Made at start-up.").set(1)
    assert not pathlib.Path("down").exists(), "The shop is down"
    yield

shop = Toolset("shop", migrations=pathlib.Path(__file__).parent / "sql", lifespan=connect)

@shop.tool(effect="read")
def greet() -> str:
    GREETINGS.inc()
    return f"{_words.WORD} {os.environ.get('SHOP_NAME')}"

@shop.tool(approval="always")
def refund() -> str:
    return f"refunded, {_words.WORD}"

@shop.tool(approval="never")
def ship() -> str:
    pathlib.Path("shipping").touch()
    while not pathlib.Path("shipped").exists():
        time.sleep(0.02)
    return "shipped"
"""
AGENT = "{instructions: Help., tools: [greet, refund, ship]}"
REVISION = "revision, down_revision = '1', None\ndef upgrade(): pass"
NEXT_REVISION = "revision, down_revision = '2', '1'\ndef upgrade(): typo"
WORDS = (f"word{n:03}" for n in itertools.count())


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reload")
    write(folder / "agents/helper.yaml", AGENT)
    write(folder / "tools/shop.py", TOOLS)
    write(folder / "tools/sql/1.py", REVISION)
    write(folder / "tools/_words.py", "WORD = 'hello'")
    env = {"SURELOOP_DRAIN_SECONDS": "0.1"}
    with ScriptedModel() as model, Dev(folder, model.env | env, []) as site:
        yield site, model


@pytest.fixture
def dev(running):
    site, model = running
    log = site.services[0].log

    def save(name, text, *, wait=True):
        """Gives what the server said about it."""
        start = log.stat().st_size
        path = site.folder / name
        path.unlink() if text is None else write(path, text)

        def said():
            return log.read_bytes()[start:].decode()

        def verdict():
            until(lambda: "Reloaded," in said() or "Not reloaded." in said(), what="a reload")
            return said()

        return verdict() if wait else verdict

    def call(tool):
        model.add(Call(tool), "Done.")
        return Chat(site, "helper").say("go").results[0]

    yield SimpleNamespace(site=site, model=model, save=save, call=call, log=log)
    print(log.read_text())
    model.verify()


def test_a_pending_approval_outlasts_a_reload_and_runs_the_new_code(dev):
    dev.model.add(Call("refund"), "Done.")
    chat = Chat(dev.site, "helper")
    [interrupt] = chat.say("refund").interrupts
    dev.save("tools/_words.py", f"WORD = '{(word := next(WORDS))}'")
    assert chat.resume(approve(interrupt)).results == [f"refunded, {word}"]


def test_bytecode_does_not_hide_an_edit_of_the_same_size_and_second(dev):
    path = dev.site.folder / "tools/_words.py"
    for nanoseconds in (1, 2):
        draft = write(dev.site.folder / "draft", f"WORD = '{(word := next(WORDS))}'")
        os.utime(draft, ns=(10**18, 10**18 + nanoseconds))
        reloads = dev.log.read_text().count("Reloaded,")
        draft.replace(path)
        until(lambda reloads=reloads: dev.log.read_text().count("Reloaded,") > reloads)
    assert dev.call("greet").startswith(word)


def test_a_new_agent_is_served_and_a_removed_one_is_not(dev):
    assert "agents: helper, other" in dev.save("agents/other.yaml", "instructions: Be brief.")
    dev.model.add("Hi.")
    assert Chat(dev.site, "other").say("hi").text == "Hi."
    assert dev.model.requests[-1].system.startswith("Be brief.")
    dev.save("agents/other.yaml", None)
    assert Chat(dev.site, "other").start("hi").problem()["code"] == "unknown_agent"


@pytest.mark.parametrize(
    ("name", "good", "bad", "said"),
    [
        ("tools/shop.py", TOOLS, TOOLS + "def broken(:\n", "shop.py, line 30: SyntaxError"),
        ("tools/shop.py", TOOLS, "raise SystemExit(3)", "shop.py, line 1: SystemExit"),
        ("tools/sql/2.py", None, NEXT_REVISION, "2.py, line 2: NameError"),
        ("agents/helper.yaml", AGENT, "instructions: a\n\ttools: b", "helper.yaml, line 2"),
        (".env", "", "SHOP_NAME=Wrong\nSURELOOP_LEASE_SECONDS=soon", "SURELOOP_LEASE_SECONDS"),
        # This one loads, and fails only once the old services have stopped.
        (
            ".env",
            "",
            "SHOP_NAME=Wrong\nSURELOOP_DATABASE_URL=sqlite:///no/such.db",
            "unable to open database",
        ),
    ],
    ids=["syntax", "exit", "migration", "agent", "setting", "start"],
)
def test_the_old_version_serves_until_a_mistake_is_mended(dev, name, good, bad, said):
    before = dev.call("greet")
    complaint = dev.save(name, bad)
    assert said in complaint
    assert "Not reloaded." in complaint
    assert dev.call("greet") == before
    assert "Reloaded," in dev.save(name, good)


def test_a_teams_metrics_are_those_of_the_version_that_serves(dev):
    def greetings():
        dev.call("greet")
        lines = HTTP.get(f"{dev.site.gateways[0].url}/metrics").text.splitlines()
        assert "shop_open 1.0" in lines
        [count] = [float(line.split()[1]) for line in lines if line.startswith("shop_greetings_total")]
        return count

    before = greetings()
    assert "Duplicated" in dev.save("tools/shop.py", TOOLS + "Counter('shop_greetings', 'Again.')")
    assert greetings() == before + 1
    assert "Reloaded," in dev.save("tools/shop.py", TOOLS)
    assert greetings() == 1


def test_it_goes_on_following_edits_when_even_the_old_version_cannot_start(dev):
    write(dev.site.folder / "down", "")
    complaint = dev.save("tools/_words.py", f"WORD = '{next(WORDS)}'")
    assert "The shop is down" in complaint
    assert "cannot start either" in complaint
    (dev.site.folder / "down").unlink()
    dev.save("tools/_words.py", f"WORD = '{(word := next(WORDS))}'")
    assert dev.call("greet").startswith(word)


def test_a_first_skill_is_picked_up(dev):
    dev.save("skills/tone/SKILL.md", "---\ndescription: How to speak.\n---\nKindly.")
    dev.call("greet")
    assert "How to speak." in dev.model.requests[-1].system


def test_variables_come_and_go_with_the_env_file_and_the_port_never_refuses(dev):
    def knock():
        socket.create_connection(("127.0.0.1", dev.site.services[0].port)).close()
        return dev.log.read_text().count("Reloaded,") > reloads

    reloads = dev.log.read_text().count("Reloaded,")
    write(dev.site.folder / ".env", "SHOP_NAME=Tea\nSURELOOP_DEFAULT_LOCALE=fr")
    until(knock)
    assert dev.call("greet").endswith(" Tea")
    assert Chat(dev.site, "helper").request("GET", "/v1/me").json()["locale"] == "fr"
    dev.save(".env", None)
    assert dev.call("greet").endswith(" None")


def test_a_running_write_finishes_and_its_stream_is_not_cut(dev):
    dev.model.add(Call("ship"), "Done.")
    run = Chat(dev.site, "helper").start("ship")
    until((dev.site.folder / "shipping").exists)
    waits = dev.log.read_text().count("for shop.ship to finish")
    verdict = dev.save("tools/_words.py", f"WORD = '{next(WORDS)}'", wait=False)
    until(lambda: dev.log.read_text().count("for shop.ship to finish") > waits)
    (dev.site.folder / "shipped").touch()
    assert (run.finish().results, run.text) == (["shipped"], "Done.")
    assert "Reloaded," in verdict()


def test_an_edit_to_a_tool_leaves_a_model_call_alone(dev):
    dev.model.add(Reply("One ", hold := Hold(), "two."))
    run = Chat(dev.site, "helper").start("count").wait_for_text("One")
    dev.save("tools/_words.py", f"WORD = '{next(WORDS)}'")
    hold.release()
    assert run.finish().text == "One two."


def test_a_renamed_toolset_leaves_nothing_behind(dev):
    dev.save("tools/shop.py", TOOLS.replace('"shop"', '"store"'))
    tools = HTTP.get(
        f"{dev.site.services[0].url}/v1/tools", headers={"Authorization": f"Bearer {token('a')}"}
    )
    assert {tool["toolset"] for tool in tools.json()["tools"]} == {"store"}
    assert "error" not in dev.call("greet")
    dev.save("tools/shop.py", TOOLS)


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        *((name, True) for name in (".env", "agents/b.YML", "tools/sql/0001.py", "skills/new/SKILL.md")),
        *(
            (name, False)
            for name in (".sureloop/sureloop.db", "tools/orders.json", "tools/cache.db", "notes.py")
        ),
        *(
            (name, False)
            for name in ("tools/__pycache__/a.py", "tools/.#a.py", "agents/.a.yaml.swp", "skills/a~")
        ),
    ],
)
def test_only_sources_count_as_edits(tmp_path, name, counts):
    write(tmp_path / "agents/a.yaml", "")
    (tmp_path / "agents/loop").symlink_to(tmp_path / "agents")
    before = stamps_of([])
    write(tmp_path / name, "")
    assert len(differences(before, stamps_of([]))) == counts


async def test_the_local_model_is_started_once_whatever_is_edited(tmp_path, monkeypatch):
    """Its child process is all that is left out: it would load gigabytes."""
    spawned = []
    monkeypatch.setattr(LocalModel, "start", lambda model: spawned.append(model))
    monkeypatch.setattr(LocalModel, "close", lambda model: spawned.remove(model))
    write(tmp_path / "agents/helper.yaml", "instructions: Help.")
    generations = Generations([], one_model=False)
    generation = generations.load(stamps_of([]))
    with listen("127.0.0.1", 0) as listener:
        async with aclosing(Parts(listener, tmp_path / "data", print)) as parts:
            await parts.start(generation)
            [first] = spawned
            write(tmp_path / "agents/helper.yaml", "{instructions: Help more., tools: [calendar.*]}")
            write(tmp_path / ".env", "SURELOOP_DEFAULT_LOCALE=fr")
            generation = generations.load(stamps_of([]), generation)
            await parts.stop_outdated(generation)
            await parts.start(generation)
            assert spawned == [first]
    assert spawned == []


STUCK = """\
import asyncio, pathlib, time
asyncio.get_event_loop()
while not pathlib.Path(__file__).with_name("go").exists(): time.sleep(0.01)
"""


def test_an_import_that_never_ends_is_named_and_does_not_hold_up_the_exit(tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "PATIENCE_SECONDS", 0.01)
    stuck, said = write(tmp_path / "tools/stuck.py", STUCK), []

    async def leave_while_it_loads():
        load = asyncio.create_task(importing.in_background(lambda: project_toolsets([tmp_path]), said.append))
        async with asyncio.timeout(60):
            while not (said and f"{stuck}, line 3" in where()):
                assert not load.done(), load.result()
                await asyncio.sleep(0.01)

    def where():
        [thread] = [thread for thread in threading.enumerate() if thread.name == "reload"]
        return importing._still_at(thread)

    try:
        asyncio.run(leave_while_it_loads())
        assert said[0].startswith("Still loading")
        assert "line 3" in where()
    finally:
        stuck.with_name("go").touch()
