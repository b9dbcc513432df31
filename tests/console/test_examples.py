"""The examples in Chromium: assistant-ui, and CopilotKit both directly and through its runtime."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from sureloop.testing import Call, Hold, HttpError, Reply
from sureloop_cli.servers import free_port
from tests.console import examples
from tests.console.examples import ASSISTANT_UI, COPILOTKIT, AssistantUi, CopilotKit, Server, served
from tests.console.tab import BOOK, Tab
from tests.harness import ROOT
from tests.harness.client import Chat
from tests.harness.waiting import until

FAILED = re.compile("^I am unable to answer just now")
THROUGH_RUNTIME, DIRECT = "CopilotKit's runtime", "CopilotKit directly"
# CopilotKit is a download of 1,100 packages. Without it, kit.mjs covers the runner and the agent.
COPILOTKITS = [pytest.param(name, marks=pytest.mark.thorough) for name in (THROUGH_RUNTIME, DIRECT)]
in_each_app = pytest.mark.parametrize("chat", ["assistant-ui", *COPILOTKITS], indirect=True)


@pytest.fixture(scope="module")
def assistant_ui(site, tmp_path_factory):
    env, out = {"SURELOOP_URL": site.gateways[0].url}, tmp_path_factory.mktemp("assistant-ui")
    with served(ASSISTANT_UI, ROOT / "node_modules/.bin/vite", out, env) as app:
        yield app


@pytest.fixture(scope="module")
def copilotkit(site, tmp_path_factory):
    examples.install_copilotkit()
    port, out = free_port(), tmp_path_factory.mktemp("copilotkit")
    env = {"SURELOOP_URL": site.gateways[0].url, "RUNTIME_PORT": str(port)}
    with (
        Server(["node", "server.js"], COPILOTKIT, port, env) as runtime,
        served(COPILOTKIT, COPILOTKIT / "node_modules/.bin/vite", out, env) as app,
    ):
        until(runtime.answers)
        app.runtime = runtime
        yield app


@pytest.fixture(scope="module")
def page(browser):
    with browser.new_context(viewport={"width": 900, "height": 1400}, reduced_motion="reduce") as context:
        yield context.new_page()


@pytest.fixture
def chat(request, page, site, model):
    """No app may throw, or reach another host."""
    if request.param == "assistant-ui":
        app, kind = request.getfixturevalue("assistant_ui"), AssistantUi
    else:
        app, kind = request.getfixturevalue("copilotkit"), CopilotKit
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "request": lambda sent: sent.url.startswith((app.url, "blob:", "data:")) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    chat = kind(page, site, f"{app.url}/?{'direct' if request.param == DIRECT else ''}")
    chat.runtime = app.runtime if request.param == THROUGH_RUNTIME else None
    yield chat
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.goto("about:blank")
    assert faults == []


def bookings(chat):
    return len(Tab(chat.page, chat.site, chat.user).events())


def prompted(model):
    return [message["content"] for message in model.requests[-1].messages if message["role"] == "user"]


@in_each_app
def test_edits_and_new_answers_reach_the_model_and_outlive_a_reload(chat, model):
    model.add("A1", "A2", "A3", "A4", "A5")
    chat.open()
    chat.say("first")
    chat.settles_on("first", "A1")
    chat.say("second")
    chat.settles_on("first", "A1", "second", "A2")
    chat.regenerate()
    chat.settles_on("first", "A1", "second", "A3")
    chat.edit(1, "other")
    chat.settles_on("first", "A1", "other", "A4")
    assert "second" not in str(prompted(model))
    chat.page.reload()
    chat.settles_on("first", "A1", "other", "A4")
    chat.edit(0, "anew")
    chat.settles_on("anew", "A5")
    assert [message["content"] for message in chat.history()["messages"]] == ["anew", "A5"]


@in_each_app
def test_an_approval_outlives_a_reload_and_no_ending_blocks_the_next_message(chat, model):
    model.add(Reply(Call("read_page_title"), BOOK), "Booked.", "It is booked.")
    chat.open()
    chat.say("book")
    expect(chat.button("Approve")).to_be_visible()
    assert "Sureloop with" in str(chat.history()["messages"])
    if chat.runtime:
        chat.runtime.restart()
    chat.page.reload()
    chat.button("Approve").click()
    chat.settles_on("book", "Booked.")
    expect(chat.page.get_by_role("article").get_by_role("heading")).to_have_text("Meeting with Sam")
    chat.regenerate()
    chat.settles_on("book", "It is booked.")
    assert bookings(chat) == 1

    model.add(BOOK, HttpError(400), BOOK, Reply("Well", Hold(), " now."), "Hello.")
    chat.say("fail")
    chat.button("Approve").click()
    said = ["book", "It is booked.", "fail", FAILED]
    chat.settles_on(*said)
    chat.page.reload()
    chat.settles_on(*said)
    chat.say("stop")
    chat.button("Approve").click()
    chat.shows(*said, "stop", "Well")
    chat.stop.click()
    chat.settles_on(*said, "stop", "Well")
    chat.say("hello")
    chat.settles_on(*said, "stop", "Well", "hello", "Hello.")

    model.add(HttpError(400), "Back.")
    chat.edit(0, "once more")
    chat.settles_on("once more", FAILED)
    chat.regenerate()
    chat.settles_on("once more", "Back.")


@in_each_app
def test_stop_cancels_but_a_reload_does_not_and_runs_from_elsewhere_appear(chat, model):
    reloading, watching = Hold(), Hold()
    later = Call(BOOK.name, BOOK.arguments | {"start_at": "2031-03-08T16:00"})
    model.add(Reply("Booking", Hold(), BOOK), Reply("One", reloading, " two."))
    model.add(Reply("Due", watching, " today."), BOOK, Reply("At four?", later), "Done.")
    chat.open()
    chat.say("book")
    chat.shows("book", "Booking")
    chat.stop.click()
    chat.settles_on("book", "Booking")
    until(lambda: chat.history()["status"] == "cancelled" and model.requests[-1].abandoned)

    chat.say("count")
    said = ["book", "Booking", "count"]
    chat.shows(*said, "One")
    chat.page.reload()
    chat.shows(*said, "One")
    reloading.release()
    said.append("One two.")
    chat.settles_on(*said)

    chat.say_elsewhere("remind")
    chat.shows(*said, "remind", "Due")
    expect(chat.stop).to_be_visible()
    watching.release()
    chat.settles_on(*said, "remind", "Due today.")
    chat.say_elsewhere("plan")
    chat.button("Deny").click()
    expect(chat.page.get_by_text("At four?")).to_be_visible()
    chat.button("Approve").click()
    chat.settles_on(*said, "remind", "Due today.", "plan", "At four?", "Done.")
    assert bookings(chat) == 1

    chat.api("DELETE", f"/v1/threads/{chat.thread}")
    chat.settles_on()


@in_each_app
def test_a_pending_call_settles_and_the_platforms_run_appears(chat, model):
    hold, manager = Hold(), Chat(chat.site, "shop", scope="credits:approve")
    model.add(Call("give_credit", {"amount": 5}), "It waits.", Reply("It is", hold, " paid."), "Welcome.")
    chat.open()
    chat.say_elsewhere("credit", agent="shop")
    chat.settles_on("credit", "It waits.")
    expect(chat.page.get_by_text("Waiting for approval: Give a credit of 5?")).to_be_visible()
    [pending] = chat.history()["pending"]
    manager.request("POST", f"/v1/approvals/{pending['id']}", json={"approved": True}).raise_for_status()
    chat.shows("credit", "It waits.", "It is")
    expect(chat.page.get_by_text("Waiting for approval")).to_have_count(0)
    hold.release()
    chat.settles_on("credit", "It waits.", "It is paid.")
    chat.say("thanks")
    chat.settles_on("credit", "It waits.", "It is paid.", "thanks", "Welcome.")


@in_each_app
def test_questions_are_answered_or_declined_and_an_approval_beside_them_is_decided(chat, model):
    cut = Call("ask_user", {"question": "Which cut?", "choices": ["Short", "Long"]})
    title, music = (Call("ask_user", {"question": it}) for it in ("Its title?", "Music?"))
    model.add(Reply(cut, Call("send_gift")), title, music, "Done.", "Welcome.")
    chat.say_elsewhere("film", agent="studio")
    chat.open()
    chat.button("Long").click()
    expect(chat.button("Long")).to_have_count(0)
    chat.button("Approve").click()
    expect(chat.page.get_by_text("Its title?")).to_be_visible()
    chat.page.get_by_label("Your answer").fill("Tea")
    chat.button("Answer").click()
    expect(chat.page.get_by_text("Music?")).to_be_visible()
    chat.button("Decline").click()
    chat.settles_on("film", "Done.")
    told = [it["content"] for it in model.requests[-1].messages if it["role"] == "tool"]
    assert told[:3] == ['{"answer":"Long"}', "'Thank you' 'red' 2", '{"answer":"Tea"}']
    assert "did not answer" in told[3]
    chat.say("thanks")
    chat.settles_on("film", "Done.", "thanks", "Welcome.")


@pytest.mark.parametrize("chat", ["assistant-ui"], indirect=True)
def test_assistant_ui_rates_shows_a_refusal_and_holds_a_message_while_an_approval_waits(chat, model):
    model.add(BOOK, "Not booked.")
    chat.open()
    chat.say("book")
    expect(chat.button("Deny")).to_be_visible()
    chat.page.get_by_label("Message", exact=True).fill("x" * 100_001)
    expect(chat.button("Send")).to_be_disabled()
    chat.button("Deny").click()
    chat.settles_on("book", "Not booked.")
    chat.button("Helpful").last.click()
    until(lambda: chat.history()["messages"][-1]["metadata"].get("feedback") == {"rating": "up"})
    chat.button("Send").click()
    expect(chat.page.get_by_role("alert")).to_contain_text("100,000")
    assert bookings(chat) == 0


@pytest.mark.parametrize("chat", ["assistant-ui"], indirect=True)
def test_changing_threads_in_assistant_ui_leaves_the_run_going(chat, model):
    hold = Hold()
    model.add(Reply("One", hold, " two."), Call("read_page_title"), "A page.", "The example.")
    chat.open()
    chat.say("count")
    chat.shows("count", "One")
    chat.button("New chat").click()
    chat.settles_on()
    chat.say("where")
    chat.settles_on("where", "A page.")
    chat.regenerate()
    chat.settles_on("where", "The example.")
    hold.release()
    chat.open()
    chat.settles_on("count", "One two.")


@pytest.mark.parametrize("chat", COPILOTKITS, indirect=True)
def test_copilotkit_keeps_no_thread_for_suggestions_and_none_for_another_user(chat, model):
    answers, offered = [BOOK, "Not booked.", "Who are you?"], []

    def respond(request):
        if "copilotkitSuggest" not in request.tool_names:
            return answers.pop(0)
        offered.append(request.tool_names)
        return Call("copilotkitSuggest", {"suggestions": [{"title": "Never mind", "message": "forget it"}]})

    model.respond = respond
    chat.open(query="&suggestions")
    chat.say("my secret")
    expect(chat.button("Never mind")).to_be_visible()
    expect(chat.button("Approve")).to_be_visible()
    # This is a new message while the approval waits.
    chat.button("Never mind").click()
    chat.settles_on("my secret", "forget it", "Not booked.")
    assert {tuple(names) for names in offered} == {("copilotkitSuggest",)}
    assert [thread["id"] for thread in chat.api("GET", "/v1/threads").json()["threads"]] == [chat.thread]

    chat.open(user=f"not-{chat.user}")
    chat.say("hello")
    chat.settles_on("hello", "Who are you?")
    assert "my secret" not in str(prompted(model))


@pytest.mark.thorough
def test_the_copilotkit_example_fits_copilotkits_types(copilotkit):
    done = subprocess.run([ROOT / "node_modules/.bin/tsc", "-p", COPILOTKIT], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
