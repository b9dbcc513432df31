"""Against a server made with the official package, over each transport."""

import asyncio
import json
import sys

import pytest

from sureloop import McpToolset
from tests.harness.ports import until
from tests.sdk.bench import gist, make_call, message
from tests.sdk.mcp.http_server import HttpServer
from tests.sdk.mcp.support import NOTES_SERVER, announcements, lines


@pytest.fixture
async def http(tmp_path, request):
    server = HttpServer(tmp_path, sse=getattr(request, "param", None) == "sse")
    server.start()
    yield server
    await asyncio.to_thread(server.stop)


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_its_tools_are_offered_called_and_followed(transport, lite, http, tmp_path):
    stdio = McpToolset("notes", command=[sys.executable, NOTES_SERVER, tmp_path], shared=True)
    lite.toolset = stdio if transport == "stdio" else http.toolset()
    replica = await lite.start()
    announced = await announcements(replica)
    await until(lambda: announced)

    async def run(tool, **arguments):
        return await replica.answer(lite.call(tool, arguments))

    spec = lite.toolset.tools["save_note"].spec
    assert (spec.description, spec.parameters["required"]) == ("Save a note.", ["text"])
    assert (spec.effect, spec.approval, spec.untrusted) == ("write", "if_untrusted", False)
    save = lite.call("save_note", {"text": "milk"})
    assert [gist(await replica.answer(save)) for _ in range(2)] == ["Saved milk."] * 2
    assert message(await run("save_note", text=7)) == "text: 7 is not of type 'string'"
    assert gist(await replica.answer(lite.call("save_note", {"text": "x"}, tainted=True))) == "question"
    assert lines(tmp_path / "notes") == ["milk"]

    assert json.loads(gist(await run("describe", title="milk"))) == {"title": "milk", "words": 3}
    assert json.loads(gist(await run("titles"))) == ["milk", "eggs"]
    assert "There is no such note." in message(await run("describe", title="lost"))
    sketch = json.loads(gist(await run("sketch")))
    assert sketch == {"files": [{"file": None, "mimeType": "image/png", "bytes": 20}]}

    declined = await run("burn")
    assert (declined.error, lines(tmp_path / "notes")) == ("tool_failed", ["milk"])
    assert 'The server asked: "Burn every note?" That was declined' in message(declined)

    await replica.send(hold := lite.call("hold"))
    await until(lambda: ("holding", 0.25) in replica.heard)
    await replica.cancel(hold)
    assert gist(await replica.reply(hold)) == "outcome_unknown"

    await run("learn")
    await until(lambda: "novelty" in announced[-1])
    assert gist(await run("novelty")) == "new"


@pytest.mark.parametrize("http", ["sse"], indirect=True)
async def test_the_older_sse_transport_is_found_by_itself_and_its_end_is_noticed(lite, http, monkeypatch):
    monkeypatch.setattr("sureloop.tools.mcp.connection.LIST_EVERY_SECONDS", 3600)
    lite.toolset = http.toolset()
    replica = await lite.start()
    assert gist(await replica.answer(lite.call("save_note", {"text": "milk"}))) == "Saved milk."
    assert "Burn every note?" in message(await replica.answer(lite.call("burn")))
    await asyncio.to_thread(http.stop)
    await until(lambda: not lite.toolset.available)
    http.start()
    await until(lambda: lite.toolset.available)
    assert gist(await replica.answer(lite.call("save_note", {"text": "eggs"}))) == "Saved eggs."


async def test_a_program_that_is_slow_to_answer_the_newer_handshake_is_served(lite, tmp_path, monkeypatch):
    monkeypatch.setattr("sureloop.tools.mcp.lenience.PROBE_SECONDS", 0.05)
    lite.toolset = McpToolset("notes", command=[sys.executable, NOTES_SERVER, tmp_path])
    replica = await lite.start()
    await lite.toolset.discovered()
    assert "Burn every note?" in message(await replica.answer(lite.call("burn")))


async def test_a_wrong_path_is_reported_as_such(http):
    http.url += "/nowhere"
    async with (toolset := http.toolset()).running():
        assert toolset.problems[0].endswith("is unavailable: Not Found (HTTP 404).")


async def test_a_server_that_goes_away_cuts_off_a_write_and_is_found_again(lite, http, tmp_path):
    lite.toolset = http.toolset()
    replica = await lite.start()
    await replica.send(hold := lite.call("hold"))
    await until(lambda: ("holding", 0.25) in replica.heard)
    await asyncio.to_thread(http.stop)
    assert gist(await replica.reply(hold)) == "outcome_unknown"
    assert gist(await replica.answer(lite.call("save_note", {"text": "lost"}))) == "unavailable"

    await until(lambda: not lite.toolset.available)
    http.start()
    await until(lambda: lite.toolset.available)
    assert gist(await replica.answer(hold)) == "outcome_unknown"
    assert gist(await replica.answer(lite.call("save_note", {"text": "back"}))) == "Saved back."
    assert lines(tmp_path / "notes") == ["held", "back"]


async def test_a_write_is_in_doubt_only_if_it_may_have_reached_the_server(lite, http, monkeypatch):
    async def deaf(*_): ...

    # As with a server that offers no notifications, whose end only a call can notice.
    monkeypatch.setattr("sureloop.tools.mcp.connection.Connection._listen", deaf)
    lite.toolset = http.toolset()
    replica, outcomes = await lite.start(), {}
    for http.status in (401, 429, 500, 504):
        outcomes[http.status] = gist(await replica.answer(lite.call("titles")))
    assert outcomes == {
        401: "unavailable",
        429: "unavailable",
        500: "outcome_unknown",
        504: "outcome_unknown",
    }
    await asyncio.to_thread(http.stop)
    assert gist(await replica.answer(lite.call("titles"))) == "unavailable"


async def test_a_wrong_key_is_reported_by_its_status_and_not_its_value(lite, http, caplog):
    toolset = http.toolset("a-key-that-is-wrong")
    replica = await lite.start(toolset)
    assert "HTTP 401" in toolset.problems[0]
    assert gist(await replica.answer(make_call("titles", "write"))) == "unavailable"
    assert "HTTP 401" in caplog.text
    assert "a-key-that-is-wrong" not in caplog.text
