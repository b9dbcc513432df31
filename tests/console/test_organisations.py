"""The inbox, a pending call, the account page and the administrator's page."""

import re
import uuid
import zipfile

import pytest
from playwright.sync_api import expect

from sureloop.testing import Call, Hold, Reply
from tests.console.tab import PHONE, PROJECT, Tab
from tests.harness.client import Chat
from tests.harness.sites import Dev


def credit(amount, **more):
    return Call("give_credit", {"amount": amount, **more})


def link(tab, name):
    return tab.page.get_by_role("link", name=re.compile(f"^{name}"))


@pytest.fixture
def colleague(site):
    return Chat(site, "shop", scope="credits:approve sureloop:admin")


def decide(who, pending, **verdict):
    who.request("POST", f"/v1/approvals/{pending['id']}", json=verdict).raise_for_status()


def test_a_pending_call_settles_and_the_platforms_run_appears(tab, model, colleague, site):
    model.add(Reply(credit(10), credit(20), credit(30)), "They wait.")
    tab.pick("shop")
    tab.say("Three credits")
    tab.settles_on("They wait.")
    headings = tab.approvals.get_by_role("heading")
    expect(headings).to_have_text(["Waiting for approval · Give credit"] * 3)
    expect(link(tab, "Administration")).to_have_count(0)
    approved, denied, _ = tab.history()["pending"]

    decide(colleague, approved, approved=True, editedArgs={"amount": 999})
    expect(headings.first).to_contain_text("Approved, and running")
    model.add(Reply("It is", hold := Hold(), " paid."), "Denied.", "Withdrawn.")
    site.open_gate(tab.user)
    expect(tab.answers).to_have_text(["They wait.", "It is"])
    expect(tab.page.locator(".origin")).to_have_text(["Update on your request"])
    expect(tab.approvals.first).to_contain_text(re.compile("As it was editedAmount999.*Credited999"))
    hold.release()
    decide(colleague, denied, approved=False, reason="<b>Too late</b>")
    expect(tab.approvals.nth(1)).to_contain_text("Their reason: <b>Too late</b>")
    tab.button("Withdraw").press("Enter")
    tab.settles_on("They wait.", "It is paid.", "Denied.", "Withdrawn.")
    expect(headings).to_contain_text(["Approved and done", "Denied", "Withdrawn"])
    expect(tab.page.locator(".origin")).to_have_count(3)
    expect(tab.said).to_have_text(["Three credits"])
    expect(tab.button("Answer again")).to_have_count(0)
    tab.button("Inspector").click()
    expect(tab.page.locator(".run").first).to_contain_text("Update on your request")
    expect(tab.page.locator(".run").last).to_contain_text("Sent for approval")
    assert tab.barriers() == []


def test_the_inbox_is_live_and_keeps_a_form_that_was_refused_or_overtaken(open_tab, model, colleague, site):
    model.respond = lambda request: (
        Reply(credit(10), credit(20), credit(30, order_id=2**53 + 1))
        if request.last["content"].endswith("Credits")
        else "Noted."
    )
    tab, customer = open_tab(scope="credits:approve"), Chat(site, "shop")
    link(tab, "Approvals").click()
    expect(tab.page.locator(".blank")).to_contain_text("Nothing is waiting")
    customer.say("Credits")
    expect(link(tab, "Approvals")).to_have_text("Approvals3")
    edited, overtaken, denied = (tab.approvals.filter(has_text=f"credit of {n}?") for n in (10, 20, 30))
    expect(denied).to_contain_text(f"Asked for by {customer.user}")
    expect(denied).to_contain_text(str(2**53 + 1))
    expect(tab.button("Edit", denied)).to_have_count(0)

    tab.button("Edit", overtaken).click()
    overtaken.get_by_label("Amount").fill("25")
    decide(colleague, customer.history()["pending"][1], approved=False)
    expect(overtaken.get_by_role("status")).to_contain_text(f"Denied by {colleague.user}")
    expect(overtaken.get_by_role("alert")).to_contain_text("What you wrote was not used.")
    expect(overtaken.get_by_label("Amount")).to_have_value("25")

    tab.button("Edit", edited).click()
    edited.get_by_label("Amount").fill("5000")
    tab.page.keyboard.press("Enter")
    expect(edited.get_by_role("alert")).to_contain_text("No credit may exceed 1,000.")
    expect(edited.get_by_label("Amount")).to_have_value("5000")
    assert tab.barriers() == []
    edited.get_by_label("Amount").fill("15")
    tab.button("Approve with changes", edited).click()
    expect(tab.approvals.filter(has_text=f"Approved by {tab.user}")).to_contain_text("Amount15")

    tab.button("Deny with a reason…").click()
    tab.page.keyboard.type("No receipt")
    tab.button("Deny", denied).click()
    expect(link(tab, "Approvals")).to_have_text("Approvals")
    tab.page.route("**/v1/approvals?*", lambda route: route.continue_(url=f"{route.request.url}&limit=1"))
    tab.button("Decided").click()
    expect(tab.approvals).to_have_text([re.compile(f"Denied by {tab.user}")])
    tab.button("Show earlier requests").click()
    expect(tab.approvals).to_contain_text(["Denied by", "Approved withAmount15"])
    customer.wait_for_status("completed")
    assert "No receipt" in str(customer.history()["messages"])


def test_a_user_sees_their_usage_exports_it_all_and_deletes_it(open_tab, model, colleague):
    model.add("Hello.")
    tab = open_tab()
    tab.say("My secret")
    tab.settles_on("Hello.")
    colleague.request("PATCH", f"/v1/admin/users/{tab.user}", json={"tokensPerDay": 1}).raise_for_status()
    tab.say("One more")
    expect(tab.page.get_by_role("alert")).to_contain_text("used up today's allowance")
    other = open_tab(beside=tab)
    other.box.fill("A private draft")

    link(tab, "Account").click()
    usage = tab.api("GET", "/v1/me/usage").json()
    figures = [f"{usage['inputTokens']:,}", f"{usage['outputTokens']:,}", "Unknown"]
    expect(tab.page.get_by_role("definition")).to_contain_text(figures)
    expect(tab.page.locator(".quota")).to_contain_text("of today’s 1 tokens")
    expect(tab.page.locator(".bars > :last-child .input")).to_be_visible()
    with tab.page.expect_download() as download:
        tab.button("Export").click()
    with zipfile.ZipFile(download.value.path()) as export:
        assert any(b"My secret" in export.read(name) for name in export.namelist())

    tab.button("Delete my data…").click()
    expect(tab.button("Delete my data")).to_be_disabled()
    assert tab.barriers() == []
    tab.page.keyboard.type("delete\n")
    for each in (tab, other):
        expect(each.page.get_by_role("heading", level=1)).to_have_text(
            re.compile("Your data is (being )?deleted")
        )
        kept = each.page.evaluate("Object.keys({...sessionStorage, ...localStorage})")
        assert kept == ["sureloop.token"]
    tab.button("Start afresh").click()
    expect(tab.page.locator(".threads")).to_have_text("Your chats will appear here.")


def test_an_administrator_reads_the_reports_and_suspends_and_erases_a_user(open_tab, model, site):
    model.add(Call("save_note", {"text": "<i>Likes tea</i>"}), "Saved.")
    tab = open_tab(device=PHONE)
    tab.pick("shop")
    tab.say("Note it")
    tab.button("Bad answer").tap()
    admin = open_tab(f"{site.gateways[0].url}/admin", user=uuid.uuid4().hex, scope="sureloop:admin")
    rows = admin.page.locator("tbody tr")
    admin.page.get_by_label("Group by").select_option("agent")
    expect(rows.filter(has_text="shop")).to_contain_text("Unknown")
    admin.button("Feedback").click()
    expect(rows.filter(has_text=tab.user)).to_contain_text("Bad")
    admin.button("Save as a test case", rows.filter(has_text=tab.user)).click()
    expect(admin.page.get_by_role("alert")).to_contain_text("needs the scope sureloop:eval")
    admin.button("Audit").click()
    admin.page.get_by_label("User").fill(tab.user)
    admin.page.keyboard.press("Enter")
    expect(rows).to_have_text([re.compile("save_note.*Done.*<i>Likes tea</i>")])
    assert admin.barriers() == []

    admin.button(tab.user).click()
    admin.button("Suspend").click()
    expect(admin.button("Lift the suspension")).to_be_visible()
    tab.page.reload()
    expect(tab.page.get_by_role("heading")).to_have_text("Your account is suspended")
    admin.button("Lift the suspension").click()
    admin.page.get_by_label("Tokens a day").fill("9000")
    admin.button("Save").click()
    expect(admin.page.locator(".quota")).to_contain_text("9,000")
    admin.button("Erase their data…").click()
    admin.page.keyboard.type(f"{tab.user}\n")
    expect(admin.page.get_by_role("status")).to_contain_text(re.compile("is erased|erasure has begun"))
    tab.button("Try again").tap()
    expect(tab.page.locator(".welcome")).to_be_visible()


@pytest.mark.thorough
def test_a_chat_is_saved_as_a_test_case_by_its_user_and_from_its_rating(open_tab, model, site):
    model.add("Hello.")
    tab = open_tab(scope="sureloop:eval sureloop:admin")

    def saved(within=None):
        with tab.page.expect_download() as download:
            tab.button("Save as a test case", within).click()
        assert download.value.suggested_filename.endswith(".yaml")
        return download.value.path().read_text()

    tab.say("Good morning")
    tab.button("Good answer").click()
    tab.button("Inspector").click()
    expect(tab.page.locator(".run")).to_contain_text("Rated good")
    assert "Good morning" in saved()
    link(tab, "Administration").click()
    tab.button("Feedback").click()
    assert "Good morning" in saved(tab.page.locator("tbody tr").filter(has_text=tab.user))


def test_without_tokens_one_person_tries_an_approval_in_two_tabs(browser, workspace, model, tmp_path):
    model.add(credit(50), "It waits.", "It is paid.")
    env = model.env | {"SURELOOP_JWT_SECRET": ""}
    with Dev(tmp_path, env, [PROJECT]) as dev, browser.new_context() as window:
        tab = Tab(window.new_page(), dev, "dev")
        tab.page.goto(dev.gateways[0].url)
        tab.pick("shop")
        tab.say("A credit")
        with window.expect_page() as opened:
            tab.page.get_by_role("button", name="decide as “manager”").click()
        manager = Tab(opened.value, dev, "manager")
        manager.button("Approve").click()
        tab.settles_on("It waits.", "It is paid.")
        expect(tab.button("Acting as dev")).to_be_visible()
        expect(manager.chats).to_have_count(0)
        manager.button("Acting as manager").click()
        manager.button("Switch").click()
        expect(manager.chats).to_have_text(["A credit"])
