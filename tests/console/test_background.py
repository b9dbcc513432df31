"""Questions, runs that the platform opens, callbacks, steering and the page of schedules."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from sureloop.testing import Call, Hold, Reply
from tests.harness.sites import HTTP
from tests.harness.webhooks import signed


@pytest.fixture
def tab(open_tab):
    tab = open_tab()
    tab.pick("studio")
    return tab


def ask(question, *choices):
    return Call("ask_user", {"question": question} | ({"choices": choices} if choices else {}))


def test_questions_are_answered_by_a_choice_by_typing_or_in_the_message_box(tab, model):
    model.add(Reply(ask("Which <b>cut</b>?", "Short", "Long"), ask("Its title?"), ask("Music?")))
    model.add(ask("Now?"), "Done.")
    tab.say("Make a trailer")
    tab.button("Long").press("Enter")
    tab.button("Decline to answer").last.click()
    tab.page.get_by_label("Your answer").fill("Tea")
    tab.page.reload()
    expect(tab.page.get_by_label("Your answer")).to_have_value("Tea")
    expect(tab.button("Approve all")).to_have_count(0)
    tab.page.get_by_label("Your answer").press("Enter")
    expect(tab.approvals.last).to_contain_text("Now?")
    tab.say("Yes")
    tab.settles_on("Done.")
    shown = ["Which <b>cut</b>?Long", "Its title?Tea", "Music?Not answered", "Now?Yes"]
    expect(tab.page.locator(".closed .approval-body")).to_have_text(shown)
    expect(tab.said).to_have_text(["Make a trailer"])


def test_a_callbacks_card_shows_progress_and_settles(tab, model, site):
    model.add(Call("render"), "It is rendering.", "Here it is.")
    tab.say("Render it")
    tab.settles_on("It is rendering.")
    [url] = site.effects(tab.user)
    HTTP.post(url, json={"progress": {"message": "Scene <b>2</b>", "fraction": 0.4}})
    expect(tab.approvals).to_contain_text(re.compile("Under way.*Scene <b>2</b>"))
    expect(tab.approvals.get_by_role("progressbar")).to_have_attribute("value", "0.4")
    HTTP.post(url, json={"result": {"video": "trailer.mp4"}})
    tab.settles_on("It is rendering.", "Here it is.")
    expect(tab.approvals).to_contain_text(re.compile("Done · Render.*trailer.mp4"))
    expect(tab.approvals.get_by_role("progressbar")).to_have_count(0)


def test_a_message_takes_its_place_in_the_turn_that_it_steers(tab, model):
    model.add(Reply("In English", first := Hold(), "."), Reply("Auf", second := Hold(), " Deutsch."))
    lines = tab.page.locator(".said > p, .answer")
    tab.say("Write it")
    expect(tab.answers).to_have_text(["In English"])
    tab.say("In German")
    expect(tab.transcript).to_contain_text("Next in line")
    first.release()
    expect(lines).to_have_text(["Write it", "In English.", "In German", "Auf"])
    expect(tab.transcript).not_to_contain_text("Next in line")
    tab.page.reload()
    expect(lines).to_have_text(["Write it", "In English.", "In German", "Auf"])
    second.release()
    tab.settles_on("In English.", "Auf Deutsch.")
    expect(lines).to_have_text(["Write it", "In English.", "In German", "Auf Deutsch."])
    expect(tab.button("Fork from here")).to_have_count(1)


def test_what_a_trigger_or_a_schedule_sends_is_not_the_users_own(tab, model, site):
    model.add("Read.", Reply("Do", hold := Hold(), " call."))
    HTTP.post(f"{site.gateways[0].url}/v1/triggers/new-script", **signed({"author": tab.user}))
    tab.chats.click()
    tab.settles_on("Read.")
    now = datetime.now(UTC).isoformat()
    body = {"agent": "studio", "message": "Call Sam.", "threadId": tab.thread, "at": now}
    tab.api("POST", "/v1/schedules", json=body)
    expect(tab.answers).to_have_text(["Read.", "Do"])
    expect(tab.page.locator(".origin")).to_contain_text(["Sent by another system", "Sent by a schedule"])
    hold.release()
    tab.settles_on("Read.", "Do call.")
    expect(tab.page.locator("blockquote")).to_have_text(["A <b>new</b> script has arrived.", "Call Sam."])
    for own in (tab.said, tab.button("Edit this message"), tab.button("Answer again")):
        expect(own).to_have_count(0)


def test_a_schedule_is_made_paused_and_deleted_by_keyboard(open_tab, site):
    tab = open_tab(f"{site.gateways[0].url}/schedules")
    page, item = tab.page, tab.page.get_by_role("article")
    tab.button("New schedule").press("Enter")
    page.keyboard.type("Water the <b>plants</b>")
    page.get_by_label("Date and time").fill("2001-01-01T09:00")
    tab.button("Create").press("Enter")
    expect(page.get_by_label("Date and time")).to_be_focused()
    expect(page.locator(".problem")).to_have_text(re.compile(r"^That time has passed\..*Asia/Shanghai\.$"))
    tab.button("Repeating").press("Enter")
    page.get_by_label("Cron expression").fill("0 9 29 2 *")
    page.get_by_label("Time zone").fill("UTC")
    page.keyboard.press("Enter")
    expect(item).to_contain_text(
        re.compile(r"Next: 29 Feb \d+, 17:00Water the <b>plants</b>.*0 9 29 2 \* UTC")
    )
    tab.button("Pause").press("Enter")
    expect(item).to_contain_text("Paused")
    assert tab.barriers() == []
    page.keyboard.press("Enter")
    expect(item).to_contain_text("Next: 29 Feb")
    tab.button("Delete…").press("Enter")
    tab.button("Delete").press("Enter")
    expect(page.get_by_text("You have no schedules.")).to_be_visible()
    expect(tab.button("New schedule")).to_be_focused()
