"""Sub-agents, handoffs and staff."""

import re

import pytest
from playwright.sync_api import expect

from sureloop.testing import Call
from tests.harness.client import Chat


def task(agent):
    return Call(agent, {"task": "See to it."})


def test_subagents_are_under_their_call_and_say_who_asks(tab, model, site):
    model.add(task("back_office"), task("shop"), Call("count_stock"), Call("refund_order", {"order_id": 7}))
    tab.pick("reception")
    tab.say("Refund it")
    nested = tab.transcript.get_by_role("group", name="Back office")
    expect(nested).to_have_text("Shop")
    expect(tab.page.locator(".remark")).to_contain_text("shop")
    site.open_gate(tab.user)
    expect(tab.approvals.get_by_role("heading")).to_have_text("Needs your approval · from Back office › Shop")
    expect(tab.approvals).to_contain_text("Order ID7")

    model.add("Refunded.", Call("ask_user", {"question": "A receipt?", "choices": ["Yes", "No"]}))
    tab.button("Approve").click()
    expect(tab.approvals.get_by_role("heading")).to_have_text("Question · from Back office")
    model.add("No receipt.", "All done.", "Done again.")
    tab.button("No").click()
    tab.settles_on("All done.")
    with tab.page.expect_request("**/run") as again:
        tab.button("Answer again").click()
    assert (
        again.value.post_data_json["messages"][0]["toolCallId"] == tab.history()["messages"][2]["toolCallId"]
    )
    tab.settles_on("Done again.")
    expect(nested.get_by_role("group", name="Shop")).to_contain_text("Refund order")
    live = nested.inner_text()
    tab.page.reload()
    expect(nested).to_have_text(live, use_inner_text=True)
    tab.button("Inspector").click()
    expect(tab.page.locator(".run .run .run h2")).to_have_text(["Shop", "Shop"])
    assert tab.barriers() == []


@pytest.mark.thorough
def test_a_childs_call_that_waits_for_a_manager_is_pending_and_settles(tab, model, site):
    model.add(task("back_office"), Call("give_credit", {"amount": 10}), "Asked.", "It waits.")
    tab.pick("reception")
    tab.say("Credit me")
    tab.settles_on("It waits.")
    expect(tab.approvals.get_by_role("heading")).to_have_text("Waiting for approval · Back office")
    model.add("Withdrawn.", "Never mind.")
    tab.button("Withdraw").click()
    tab.settles_on("It waits.", "Never mind.")
    expect(tab.approvals.get_by_role("heading")).to_have_text("Finished · Back office")


@pytest.mark.thorough
def test_a_handoff_says_who_answers_and_an_edit_undoes_it(tab, model):
    model.add(Call("transfer_to_shop"), "Shop here.", "Reception here.")
    tab.pick("reception")
    tab.say("An order")
    tab.settles_on("Shop here.")
    expect(tab.page.locator(".origin")).to_have_text("Passed to Shop")
    expect(tab.dock).to_contain_text("Shop has taken over this chat.")
    tab.button("Edit this message").press("Enter")
    tab.button("Send the edit").click()
    tab.settles_on("Reception here.")
    assert model.requests[-1].messages[0]["content"].startswith("Pass the work on.")
    expect(tab.dock).not_to_contain_text("taken over")


def test_staff_reply_once_and_hand_back(open_tab, model, site):
    tab = open_tab(scope="sureloop:staff")
    model.add(Call("hand_to_staff", {"reason": "<b>Wants</b> a person"}))
    tab.pick("reception")
    tab.say("A person, please")
    expect(tab.dock).to_contain_text("This chat is with our staff.")
    tab.say("Hello?")
    expect(tab.page.locator(".activity, .said small, .said .edit, .ending")).to_have_count(0)
    expect(tab.chats.get_by_role("img", name="With staff")).to_be_visible()

    desk = open_tab(f"{site.gateways[0].url}/staff", beside=tab)
    waiting = desk.page.get_by_role("button", name=re.compile(tab.user))
    expect(waiting).to_contain_text("Waiting for a reply<b>Wants</b> a person")
    waiting.click()
    expect(desk.said).to_have_text(["A person, please", "Hello?"])

    def lose_the_answer(route):
        route.fetch()
        route.abort()

    desk.page.route("**/messages", lose_the_answer, times=1)
    box = desk.page.get_by_label("Your reply")
    box.fill("<i>Hi</i>, *Mei*")
    box.press("Enter")
    expect(desk.page.get_by_role("alert")).to_have_text("The server cannot be reached.")
    box.press("Enter")
    expect(box).to_be_empty()
    for reader in (desk, tab):
        expect(reader.page.locator(".from-staff p")).to_have_text(["<i>Hi</i>, *Mei*"])
        assert reader.barriers() == []

    desk.button("Hand back to the agent").click()
    expect(desk.page.get_by_text("No chat is with staff.")).to_be_visible()
    expect(tab.answers.last).to_contain_text("handed this conversation back")
    expect(tab.dock).not_to_contain_text("staff")
    audit = Chat(site, "shop", scope="sureloop:admin").request(
        "GET", "/v1/admin/audit", params={"user": tab.user}
    )
    done = [it["tool"].partition(".")[2] for it in audit.json()["calls"]]
    assert done == ["release", "read", "reply", "read"]
