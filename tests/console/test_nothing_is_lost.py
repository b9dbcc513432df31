import pytest
from playwright.sync_api import expect

from sureloop.testing import Hold, Reply
from tests.console.network import Network
from tests.console.tab import BOOK
from tests.harness.waiting import until


def test_a_reload_in_mid_answer_keeps_the_answer_the_queue_and_the_draft(tab, model):
    first, second = Hold(), Hold()
    model.add(Reply("One two ", first, "three ", second, "four."), "Five.")
    tab.say("Count")
    expect(tab.answers).to_have_text(["One two"])
    tab.say("Go on")
    expect(tab.transcript).to_contain_text("Go onNext in line")
    tab.box.fill("half a thought")

    tab.page.reload()
    expect(tab.answers).to_have_text(["One two"])
    expect(tab.said).to_have_text(["Count", "Go on"])
    expect(tab.box).to_have_value("half a thought")
    first.release()
    expect(tab.answers).to_have_text(["One two three"])
    second.release()
    tab.settles_on("One two three four.", "Five.")
    expect(tab.transcript.get_by_role("article")).to_have_text(
        ["Count", "One two three four.", "Go on", "Five."]
    )


def test_a_dropped_network_loses_and_repeats_nothing(open_tab, model, site):
    first, second = Hold(), Hold()
    model.add(Reply("One two ", first, "three ", second, "four."), "Five.", "Six.")
    with Network(site.gateways[0].port) as network:
        tab = open_tab(network.url)
        tab.say("Count")
        expect(tab.answers).to_have_text(["One two"])
        network.unplug()
        expect(tab.page.get_by_text("Reconnecting")).to_be_visible()
        first.release()
        until(second.reached.is_set)
        network.plug_in()
        expect(tab.answers).to_have_text(["One two three"])
        second.release()
        tab.settles_on("One two three four.")

        network.unplug()
        tab.say("Go on")
        tab.say("And on")
        expect(tab.transcript).to_contain_text("Go onSending…And onSending…")
        # The page loads again on another chat.
        tab.page.get_by_role("link", name="New chat").click()
        tab.page.goto("about:blank")
        network.plug_in()
        tab.page.go_back()
        until(lambda: len(model.requests) == 3)
        tab.page.get_by_role("link", name="Count", exact=True).click()
        tab.settles_on("One two three four.", "Five.", "Six.")
        expect(tab.said).to_have_text(["Count", "Go on", "And on"])
        expect(tab.page.get_by_text("Reconnecting")).to_have_count(0)


def test_a_second_tab_shows_the_same_and_can_decide(tab, open_tab, model):
    hold = Hold()
    model.add(BOOK, Reply("It is ", hold, "booked."))
    tab.say("Book Sam")
    expect(tab.approvals).to_be_visible()
    other = open_tab(tab.page.url, beside=tab)
    expect(other.approvals.locator(".approval-body")).to_have_text(
        tab.approvals.locator(".approval-body").text_content()
    )
    other.button("Approve").dblclick()
    expect(tab.answers).to_have_text(["It is"])
    expect(tab.approvals).to_have_count(0)
    hold.release()
    for each in (tab, other):
        each.settles_on("It is booked.")
    assert tab.transcript.inner_text() == other.transcript.inner_text()
    assert len(tab.events()) == 1

    model.add("Noted.")
    notes = [f"Note {n}" for n in range(100)]
    tab.say_elsewhere(tab.thread, *notes)
    expect(other.answers.last).to_have_text("Noted.")
    other.page.reload()
    earlier = other.button("Show earlier messages")
    earlier.scroll_into_view_if_needed()
    oldest = other.page.get_by_text("Note 1", exact=True)
    place = oldest.bounding_box()["y"]
    earlier.press("Enter")
    expect(other.said).to_have_text(["Book Sam", *notes])
    assert oldest.bounding_box()["y"] == pytest.approx(place, abs=2)


def test_a_double_click_sends_once_and_what_waits_or_was_cut_says_so(tab, model):
    story, booking = Hold(), Hold()
    model.add(Reply("Once ", story, "upon", finish="length"), Reply("a time ", Hold()))
    tab.box.fill("A story")
    tab.button("Send").hover()
    tab.page.mouse.down()
    tab.page.mouse.up()
    expect(tab.button("Stop")).to_be_visible()
    tab.page.mouse.down(click_count=2)
    tab.page.mouse.up(click_count=2)
    expect(tab.answers).to_have_text(["Once"])
    story.release()
    tab.settles_on("Once upon")
    cut = tab.page.get_by_text("This answer was cut short.")
    expect(cut).to_have_count(1)
    tab.button("Carry on").click()
    expect(tab.answers).to_have_text(["Once upon", "a time"])
    tab.button("Stop").click()
    expect(cut).to_have_count(2)

    model.add(Reply(booking, BOOK), "Booked.", "Sunny.")
    tab.say("Book Sam")
    until(booking.reached.is_set)
    tab.say("And the weather?")
    expect(tab.transcript).to_contain_text("And the weather?Next in line")
    booking.release()
    last = tab.transcript.locator("> :last-child")
    expect(last).to_have_text("And the weather?Not answered yet. It waits for your decision above.")
    tab.page.reload()
    expect(last).to_contain_text("It waits for your decision above.")
    tab.button("Approve").click()
    tab.settles_on("Once upon", "a time", "Booked.", "Sunny.")
    expect(tab.said).to_have_text(["A story", "Please carry on.", "Book Sam", "And the weather?"])
    expect(cut).to_have_count(2)


def test_a_refused_first_message_and_a_closed_tabs_draft_can_be_found_again(tab, open_tab, model):
    model.add("Short enough.")
    other = open_tab(beside=tab)
    other.say("word " * 20_000 + "!")
    expect(other.page.get_by_role("alert")).to_contain_text("100,000")
    other.page.get_by_role("link", name="New chat").click()
    other.box.fill("half a thought")
    other.page.close()

    tab.page.reload()
    expect(tab.box).to_have_value("half a thought")
    unsent = tab.page.get_by_role("list", name="Not sent")
    unsent.get_by_role("link").click()
    tab.button("Edit").click()
    assert len(tab.box.input_value()) == 100_001
    tab.say("word")
    tab.settles_on("Short enough.")
    expect(unsent).to_have_count(0)

    tab.page.get_by_role("link", name="New chat").click()
    tab.say("xxx " * 25_001)
    tab.button(f"Discard “{'xxx ' * 20}”").press("Enter")
    tab.button("Delete").click()
    expect(tab.chats).to_have_text(["word"])
    assert "xxx" not in tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")
