"""A tool whose result comes later, to the call's own address."""

import json

import pytest

from sureloop.testing import Call
from tests.harness.sites import HTTP
from tests.harness.waiting import until


@pytest.fixture
def chat(open_chat):
    return open_chat("secretary")


def test_the_first_result_wins_and_the_model_tells_of_it(chat, model, site):
    model.add(Call("render"), "It is rendering.")
    run = chat.say("Render it.")
    pending, [url] = json.loads(run.results[0])["pending"], site.effects(chat.user)
    assert (run.outcome, pending["on"], pending["message"]) == ("success", "callback", "Rendering")
    assert url.rpartition(".")[2] not in json.dumps([run.events, chat.history(), chat.get("timeline")])

    wrong = url[:-1] + ("0" if url[-1] != "0" else "1")
    assert HTTP.post(wrong, json={"result": 1}).json()["code"] == "callback_not_found"
    for body, status in (({}, 422), ({"result": 1, "error": "x"}, 422), ({"result": "x" * 70_000}, 413)):
        assert HTTP.post(url, json=body).status_code == status
    with chat.watching() as events:
        assert HTTP.post(url, json={"progress": {"message": "Half", "fraction": 0.5}}).status_code == 204
        assert next(it for it in events if it["type"] == "call.progressed")["fraction"] == 0.5

    model.add("Here is your video.")
    assert [HTTP.post(url, json={"result": {"video": n}}).status_code for n in (1, 2)] == [204, 204]
    history = chat.wait_for_answer("Here is your video.")
    assert model.requests[-1].last_user_text.endswith('{"video":1}')
    assert (history["pending"], history["messages"][-1]["metadata"]["origin"]) == ([], "callback")
    [waited] = (step for step in chat.get("timeline")["runs"][0]["steps"] if step["type"] == "callback")
    assert (waited["outcome"], waited["outsideContent"]) == ("ok", True)
    assert HTTP.post(url, json={"error": "Too late"}).status_code == 204

    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()
    until(lambda: HTTP.post(url, json={"result": 1}).status_code == 404, what="the address to be erased")


def test_a_result_that_comes_before_its_tool_has_returned_is_not_lost(chat, model, site):
    model.add(Call("render", {"hold": True}), "It is rendering.", "It failed.")
    run = chat.start("Render it.")
    [url] = until(lambda: site.effects(chat.user), what="the tool to begin")
    assert HTTP.post(url, json={"error": "No such scene"}).status_code == 204
    site.open_gate(chat.user)
    run.finish()
    until(lambda: len(model.requests) == 3, what="the platform's run")
    assert "No such scene" in model.requests[-1].last_user_text
    chat.wait_for_answer("This failed, and was not done: render.")
