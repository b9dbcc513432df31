import json

from sureloop.testing import Call, Reply
from tests.harness.client import Chat
from tests.harness.waiting import until


def test_a_pending_call_is_a_result_and_the_platforms_run_comes_by_snapshot(site, open_app, model):
    app, manager = open_app("clerk"), Chat(site, "clerk", scope="refunds:approve")
    model.add(Call("pay_back", {"amount": 500}), "It waits.", "It is paid.", "You are welcome.")
    app.run("Refund me")
    pending = json.loads(app.contents("tool")[0])["pending"]
    manager.request("POST", f"/v1/approvals/{pending['id']}", json={"approved": True}).raise_for_status()
    until(lambda: app.chat.history()["messages"][-1]["content"] == "It is paid.")
    app.run("Thanks")
    assert app.contents("assistant")[-3:] == ["It waits.", "It is paid.", "You are welcome."]
    [result] = [message for message in app.messages if message["role"] == "tool"]
    assert result["metadata"]["settled"] == {"outcome": "ok", "content": "Paid back 500."}


def test_checked_words_arrive_whole_beside_calls_and_as_an_answer(open_app, model):
    app, number = open_app("careful"), "4111" * 4
    model.add(
        Reply("Adding for ", number, Call("add", {"a": 1, "b": 2})), Reply("3, on ", number), "forbidden"
    )
    app.run("Add")
    assert app.contents("assistant") == ["Adding for [card]", "3, on [card]"]
    assert number not in json.dumps(app.events)
    assert app.run("More")["code"] == "content_refused"
