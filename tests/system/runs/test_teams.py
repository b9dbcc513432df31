"""Sub-agents, handoffs and staff. The rules are tested in the core; this is their wiring."""

import io
import json
import zipfile

import pytest

from sureloop.testing import Call, Hold, Reply
from tests.harness.client import Chat, approve, new_id
from tests.harness.stores import holders_of, run_sql, until_gone
from tests.harness.waiting import until


@pytest.fixture
def lead(open_chat):
    return open_chat("lead")


def task(agent="deputy", words="Do it."):
    return Call(agent, {"task": words})


def framing(run):
    """Each event that begins or ends a sub-agent, with its name."""
    names = {event["subagentRunId"]: event["name"] for event in run.of("SUBAGENT_STARTED")}
    return [
        (
            names[event["subagentRunId"]],
            event.get("outcome", {}).get("type") or event["type"].partition("_")[2],
        )
        for event in run.events
        if event["type"].startswith("SUBAGENT_")
    ]


def approvals(chat, status):
    return chat.request("GET", "/v1/approvals", params={"status": status}).json()["approvals"]


def test_a_grandchilds_approval_comes_up_and_all_of_it_is_shown_and_erased(lead, model, site):
    word = f"secret{new_id()}"
    model.add(Reply(task(), usage=(1, 1)), Reply(task("probe", word), usage=(10, 1)))
    model.add(Reply(Call("pay", {"cents": 5}), usage=(100, 1)))
    asked = lead.say("Pay.")
    [interrupt] = asked.interrupts
    starts = [("deputy", "STARTED"), ("probe", "STARTED")]
    assert framing(asked) == [*starts, ("probe", "suspended"), ("deputy", "suspended")]
    assert interrupt["subagentRunId"] == asked.of("SUBAGENT_STARTED")[1]["subagentRunId"]
    assert asked.events[-1]["usage"][0]["inputTokens"] == 111
    assert [(it["id"], it["threadId"]) for it in approvals(lead, "waiting")] == [
        (interrupt["id"], lead.thread)
    ]
    lead.assert_in_step()

    model.add("Paid.", "It is paid.", "All done.")
    done = lead.resume(approve(interrupt, editedArgs={"cents": 4}))
    assert (done.text, done.results[-1], site.effects(lead.user)) == ("All done.", "It is paid.", ["pay 4"])
    assert framing(done) == [*starts, ("probe", "success"), ("deputy", "success")]
    assert [(it["status"], it["arguments"]) for it in approvals(lead, "decided")] == [
        ("approved", {"cents": 4})
    ]
    assert [it["tool"] for it in lead.get(f"runs/{done.body['runId']}")["effects"]] == ["pay"]
    lead.assert_in_step()

    [deputy] = (step for step in lead.get("timeline")["runs"][0]["steps"] if step["type"] == "subagent")
    [probe] = (step for step in deputy["runs"][0]["steps"] if step["type"] == "subagent")
    assert [run["status"] for run in probe["runs"]] == ["waiting", "completed"]
    assert [it["id"] for it in lead.request("GET", "/v1/threads").json()["threads"]] == [lead.thread]
    audited = run_sql(site, "SELECT agent || thread_id FROM audit WHERE user_id = :user", user=lead.user)
    assert audited == [f"probe{lead.thread}"]
    export = zipfile.ZipFile(io.BytesIO(lead.request("GET", "/v1/me/export").content))
    assert any(word.encode() in export.read(name) for name in export.namelist())

    assert holders_of(site, word)
    assert lead.request("DELETE", f"/v1/threads/{lead.thread}").status_code == 204
    until_gone(site, word)


def test_a_cancel_stops_a_childs_tool(lead, model, site):
    model.add(task(), Call("wait"))
    run = lead.start("Wait.").wait_for("CUSTOM")
    assert run.of("CUSTOM")[0]["value"]["message"] == "deputy: wait"
    lead.cancel()
    assert (run.finish().outcome, framing(run)[-1]) == ("cancelled", ("deputy", "ERROR"))
    assert not run_sql(site, "SELECT key FROM threads WHERE user_id = :user AND due_at > 0", user=lead.user)


def test_two_children_that_make_the_same_write_at_once_make_it_once(lead, model, site):
    both = Hold()
    model.add(Reply(task(words="One"), task(words="Two")))
    model.add(*[Reply(both, Call("save", {"text": "once"}))] * 2)
    model.respond = lambda _: "Done."
    run = lead.start("Save it.")
    until(lambda: len(model.requests) == 3)
    both.release()
    [interrupt] = run.finish().interrupts
    assert (interrupt["metadata"]["why"], site.effects(lead.user)) == ("repeat", ["save once"])
    denied = lead.request("POST", f"/v1/approvals/{interrupt['id']}", json={"approved": False})
    assert denied.json()["status"] == "denied"
    lead.wait_for_answer("Done.")


def test_a_manager_approves_a_childs_call_and_the_customer_hears_of_it(lead, model, site):
    model.add(task(), Call("pay_back", {"amount": 500}), "I have asked.", "It is waiting.")
    pending = json.loads(lead.say("Refund me.").results[0])["pending"]
    assert [it["message"] for it in lead.history()["pending"]] == ["Refund 500?"]
    model.add("It was refunded.", "You have your money.")
    manager = Chat(site, "clerk", scope="refunds:approve")
    manager.request("POST", f"/v1/approvals/{pending['id']}", json={"approved": True}).raise_for_status()
    assert lead.wait_for_answer("You have your money.")["pending"] == []


def test_a_frontend_that_goes_on_naming_the_first_agent_gets_the_one_that_took_over(lead, model):
    model.add(Call("transfer_to_deputy"), "Hello.", "Still me.")
    lead.say("Pass me on.")
    assert lead.say("Who is there?").text == "Still me."
    assert model.requests[-1].messages[0]["content"].startswith("You are the deputy.")
    assert [run["agent"] for run in lead.get("timeline")["runs"]] == ["lead", "deputy"]
    assert lead.request("GET", f"/v1/threads/{lead.thread}").json()["agent"] == "deputy"


def test_staff_read_reply_and_release(open_chat, model, site):
    tenant = {"org_id": new_id()}
    customer = open_chat("lead", claims=tenant)
    staff = Chat(site, "lead", scope="sureloop:staff sureloop:admin", claims=tenant)
    model.add(Call("hand_to_staff", {"reason": "Wants a person"}))
    assert "member of staff" in customer.say("A person, please.").text
    assert customer.say("Hello?").text == ""
    assert customer.history()["status"] == "with_staff"
    assert staff.other_device(scope="*").request("GET", "/v1/staff/threads").status_code == 403

    [handed] = staff.request("GET", "/v1/staff/threads").json()["threads"]
    assert (handed["user"], handed["reason"], handed["awaitsReply"]) == (
        customer.user,
        "Wants a person",
        True,
    )
    path = f"/v1/staff/threads/{handed['id']}"
    assert staff.request("GET", f"{path}/history").json()["messages"][-1]["content"] == "Hello?"
    assert staff.request("POST", f"{path}/messages", json={"text": " "}).status_code == 422
    with customer.watching() as changes:
        for gateway in (0, 1):
            sent = staff.request("POST", f"{path}/messages", json={"text": "Hi!", "id": "1"}, gateway=gateway)
            assert sent.status_code == 201
        assert next(changes)["status"] == "with_staff"
    customer.attach().finish()
    customer.assert_in_step()
    assert [(it["content"], it["name"]) for it in customer.messages if "name" in it] == [("Hi!", "staff")]

    staff.request("POST", f"{path}/release").raise_for_status()
    assert staff.request("GET", "/v1/staff/threads").json()["threads"] == []
    assert staff.request("GET", f"{path}/history").status_code == 404
    model.add("Welcome back.")
    customer.say("Thanks.")
    assert "staff wrote to the user: Hi!" in json.dumps(model.requests[-1].messages)
    query = "SELECT tool FROM audit WHERE tenant = :tenant ORDER BY at"
    audited = run_sql(site, query, tenant=tenant["org_id"])
    assert audited == ["sureloop:staff.read", "sureloop:staff.reply", "sureloop:staff.release"]
