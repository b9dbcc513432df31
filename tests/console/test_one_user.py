"""All that the browser keeps belongs to one user, and a new chat to one tab."""

from playwright.sync_api import expect

from tests.console.tab import Tab
from tests.harness.sites import token
from tests.harness.waiting import until


def expire(tab):
    """From the next message on, the gateway gets this user's token as it will be in an hour."""
    expired = {}

    def pass_on(route):
        if route.request.method == "POST":
            expired["authorization"] = f"Bearer {token(tab.user, exp=1)}"
        route.continue_(headers=route.request.headers | expired)

    tab.page.route("**/v1/**", pass_on)


def sign_in(tab, user):
    expect(tab.page.get_by_role("heading")).to_have_text("A token is needed")
    expect(tab.page).to_have_title("Sureloop")
    tab.page.unroute_all()
    tab.sign_in(user)
    expect(tab.box).to_be_visible()


def test_what_an_expired_token_left_goes_only_to_its_own_user(tab, model):
    model.add("One.", "Two.", "Three.")
    other = Tab(tab.page, tab.site, f"{tab.user}.draft")
    tab.pick("shop")
    tab.attach("payslip.txt", b"A secret", "text/plain")
    tab.say("My salary")
    tab.settles_on("One.")
    [payslip] = tab.history()["messages"][0]["metadata"]["files"]
    # Or the browser's cache would give it to the next user.
    assert "Authorization" in tab.api("GET", f"/v1/files/{payslip['id']}").headers["Vary"]
    expect(tab.page).to_have_title("My salary · Sureloop")
    address = tab.page.url
    expire(tab)
    tab.say("Is it fair?")
    sign_in(tab, tab.user)
    tab.settles_on("One.", "Two.")

    tab.box.fill("A private draft")
    tab.page.get_by_role("link", name="New chat").click()
    tab.box.fill("A first message")
    expire(tab)
    tab.box.press("Enter")
    sign_in(tab, other.user)
    expect(tab.page.get_by_label("Agent")).to_have_value("assistant")
    tab.page.goto(address)
    expect(tab.page.locator(".welcome")).to_be_visible()
    expect(tab.box).to_be_empty()
    tab.box.fill("The other's draft")
    tab.button("Sign out").click()

    sign_in(tab, tab.user)
    until(lambda: len(model.requests) == 3)
    tab.page.get_by_role("link", name="A first message").click()
    tab.settles_on("Three.")
    tab.page.get_by_role("link", name="My salary").click()
    expect(tab.box).to_have_value("A private draft")
    assert other.api("GET", "/v1/threads").json()["threads"] == []
    assert "other's" not in tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")


def test_the_same_name_in_another_tenant_gets_nothing_that_was_left(open_tab):
    tab = open_tab(signed_in=False)
    # This site has no tenants, so its answer is amended.
    status = tab.api("GET", "/v1/status").json()

    def sign_in_to(tenant):
        tab.page.route("**/v1/status", lambda route: route.fulfill(json=status | {"tenant": tenant}))
        tab.sign_in(tab.user)

    sign_in_to("acme")
    tab.box.fill("For Acme only")
    tab.page.evaluate("token => localStorage['sureloop.token'] = `\"${token}\"`", token(tab.user, exp=1))
    tab.page.reload()
    sign_in_to("other")
    expect(tab.box).to_be_empty()
    assert "For Acme only" in tab.page.evaluate("JSON.stringify(localStorage)")


def test_a_duplicated_new_chat_is_a_thread_of_its_own(tab, model):
    model.add("One.", "Two.")
    tab.box.fill("Hello")
    # As "Duplicate" does, this copies the tab's storage.
    with tab.page.expect_popup() as opened:
        tab.page.evaluate("void open('/')")
    with opened.value as page:
        twin = Tab(page, tab.site, tab.user)
        expect(twin.box).to_have_value("Hello")
        twin.say("From the copy")
        twin.settles_on("One.")
    tab.box.press("Enter")
    tab.settles_on("Two.")
    assert len(tab.api("GET", "/v1/threads").json()["threads"]) == 2
    tab.page.get_by_role("link", name="New chat").click()
    expect(tab.box).to_be_empty()
