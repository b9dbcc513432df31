import re

from playwright.sync_api import expect

from sureloop.testing import Call, Reply
from tests.console.tab import BOOK


def test_a_booking_is_approved_by_keyboard_and_its_card_opens_the_event(tab, model):
    model.add(BOOK, "You meet **Sam** on Saturday.")
    tab.say("Book Sam")
    expect(tab.approvals).to_contain_text("Saturday 8 March 2031, 15:00–16:00 (Asia/Shanghai)")
    expect(tab.approvals.get_by_role("term")).to_have_text(["Title", "Starts"])
    expect(tab.approvals.get_by_role("definition")).to_have_text(["Meeting with Sam", "2031-03-08T15:00"])
    expect(tab.approvals).to_contain_text("This action is set to ask you first.")
    expect(tab.approvals.get_by_role("timer")).to_have_text("23 h 59 min left")
    expect(tab.page.locator("main [aria-live]")).to_contain_text("Needs your approval")
    assert tab.barriers() == []
    assert tab.events() == []

    for key in ["Shift+Tab"] * 4:
        tab.page.keyboard.press(key)
    expect(tab.button("Approve")).to_be_focused()
    tab.page.keyboard.press("Enter")
    tab.settles_on("You meet Sam on Saturday.")
    [event] = tab.events()
    assert event["ends"] == "2031-03-08 08:00:00"

    tab.page.locator("[data-card='calendar_card.v1']").get_by_role("link").click()
    expect(tab.page).to_have_url(re.compile(f"/calendar/events/{event['id']}$"))
    tab.page.reload()
    expect(tab.page.locator(".event-page")).to_contain_text("Meeting with SamOn your calendar")
    tab.button("Back to the chat").click()
    tab.settles_on("You meet Sam on Saturday.")
    tab.page.goto(tab.page.url.partition("/threads")[0] + "/calendar/events/none")
    expect(tab.page.get_by_role("alert")).to_contain_text("This event is not on your calendar.")


def test_a_booking_is_edited_then_denied_then_talked_past(tab, model):
    model.add(BOOK, "Booked.", BOOK, "Not booked.", BOOK, Call("list_calendar_events"), "As you wish.")
    tab.say("Book Sam")
    tab.button("Edit", tab.approvals).click()
    tab.page.get_by_label("Title").fill("和小王开会")
    tab.page.get_by_label("Length in minutes").fill("30")
    tab.button("Approve with changes").click()
    expect(tab.approvals).to_contain_text("15:00–15:30")
    tab.button("Approve").click()
    tab.settles_on("Booked.")

    tab.say("Again")
    tab.button("Deny").click()
    tab.settles_on("Booked.", "Not booked.")

    tab.say("Once more")
    expect(tab.approvals).to_be_visible()
    tab.say("No, leave it")
    tab.settles_on("Booked.", "Not booked.", "As you wish.")
    expect(tab.page.locator(".remark")).to_have_text(["Denied", "Denied"])
    expect(tab.page.locator(".events").get_by_role("link")).to_contain_text("和小王开会")
    assert [(event["title"], event["ends"]) for event in tab.events()] == [
        ("和小王开会", "2031-03-08 07:30:00")
    ]


def test_several_approvals_wait_for_the_last_decision(tab, model, site):
    orders = [1, 2, 2**53 + 1, 4]
    model.add(Reply(*(Call("refund_order", {"order_id": order}) for order in orders)), "Done.")
    tab.pick("shop")
    tab.say("Refund them")
    expect(tab.approvals).to_have_count(4)
    first, second, long, _ = tab.approvals.all()
    expect(second.get_by_role("heading")).to_have_text("Needs your approval · 2 of 4")
    expect(first).to_contain_text("Go ahead with “Refund order”?Give a customer their money back.")
    # JavaScript would round this number, so it is shown whole and cannot be edited.
    expect(long.get_by_role("definition")).to_have_text(["9007199254740993", "late", "Yes"])
    expect(tab.button("Edit", long)).to_have_count(0)

    tab.button("Approve", first).click()
    tab.button("Undo", first).click()
    tab.button("Deny", first).click()
    tab.button("Edit", second).click()
    second.get_by_label("Reason").select_option("damaged")
    second.get_by_label("Notify").select_option("No")
    second.get_by_label("Items").fill("tea\npot\n")
    second.get_by_label("Address").fill('{"city": "Hull"')
    expect(tab.button("Approve the rest")).to_be_disabled()
    tab.button("Approve with changes").click()
    expect(second).to_contain_text("This is not valid JSON.")
    second.get_by_label("Address").fill('{"city": "Hull"}')
    tab.button("Approve with changes").click()
    expect(second.get_by_role("status")).to_have_text("Will be approved with changes")
    assert site.effects(tab.user) == []

    tab.button("Approve the rest").click()
    tab.settles_on("Done.")
    assert sorted(site.effects(tab.user)) == [
        "refund 2 damaged False ['tea', 'pot'] {'city': 'Hull'}",
        "refund 4 late True None None",
        "refund 9007199254740993 late True None None",
    ]


def booking(title, day, **more):
    return Call("create_calendar_event", {"title": title, "start_at": f"2031-03-{day}T12:00", **more})


def told(model):
    return [message["content"] for message in model.requests[-1].messages if message["role"] == "tool"]


def test_three_proposals_each_get_their_own_answer_and_an_edit_is_shown_before_it_runs(tab, model):
    proposals = Reply(booking("Dentist", 10), booking("Lunch", 11), booking("Gym", 12), booking("Tea", 13))
    model.add(proposals, "Done.")
    tab.say("Plan my week")
    expect(tab.approvals).to_have_count(4)
    dentist, lunch, gym, _ = tab.approvals.all()
    tab.button("Approve", dentist).click()
    tab.button("Edit", lunch).click()
    lunch.get_by_label("Starts").fill("2031-03-11")
    tab.button("Approve with changes").click()
    expect(lunch).to_contain_text('Before your changeAdd "Lunch"')
    tab.button("Deny with a reason…", gym).click()
    gym.get_by_role("textbox").fill("My knee hurts")
    expect(tab.button("Approve the rest")).to_be_disabled()

    tab.page.get_by_role("link", name="New chat").click()
    tab.page.get_by_role("link", name="Plan my week").click()
    decided = ["Will be approved", "Will be approved with changes"]
    expect(tab.approvals.get_by_role("status")).to_have_text(decided)
    tab.page.reload()
    expect(tab.approvals.get_by_role("status")).to_have_text(decided)
    expect(gym.get_by_role("textbox")).to_have_value("My knee hurts")
    assert tab.barriers() == []
    tab.button("Deny", gym).click()
    tab.button("Approve the rest").click()

    # The tool refuses the edit, which names no time. The form is back as it was left.
    expect(tab.approvals.get_by_role("alert")).to_have_text(
        "Your change was refused, so this has not run. "
        'Starts: Cannot use "2031-03-11". It has no time of day.'
    )
    expect(tab.page.get_by_label("Starts")).to_have_value("2031-03-11")
    expect(tab.page.get_by_label("Starts")).to_be_focused()
    expect(tab.transcript).to_contain_text("1 more action runs once you approve or deny.")
    tab.page.get_by_label("Starts").fill("1pm")
    tab.button("Approve with changes").click()
    expect(tab.approvals.get_by_role("status")).to_contain_text(["This is the result of your change."])
    expect(tab.page.locator(".question")).to_contain_text("13:00–14:00")
    expect(tab.page.locator(".question")).not_to_contain_text("2031")
    assert [event["title"] for event in tab.events()] == ["Dentist"]

    tab.button("Edit", tab.approvals).click()
    tab.page.get_by_label("Starts").fill("11 March 2031 at 1pm")
    tab.button("Approve with changes").click()
    expect(tab.page.locator(".question")).to_contain_text("11 March 2031, 13:00–14:00")
    tab.button("Approve").click()
    tab.settles_on("Done.")
    assert {event["title"]: event["ends"] for event in tab.events()} == {
        "Dentist": "2031-03-10 05:00:00",
        "Lunch": "2031-03-11 06:00:00",
        "Tea": "2031-03-13 05:00:00",
    }
    assert sum("My knee hurts" in result for result in told(model)) == 1
    expect(tab.page.locator(".unrun")).to_contain_text("Your reason: My knee hurts")
    assert [key for key in tab.page.evaluate("Object.keys(sessionStorage)") if "answers" in key] == []


def test_a_message_takes_along_what_was_decided_and_each_change_names_its_event(tab, model):
    model.add(
        Reply(booking("Dentist", 10, location="Hull"), booking("Lunch", 11), booking("Gym", 12)), "Two."
    )
    tab.say("Plan my week")
    expect(tab.approvals).to_have_count(3)
    tab.button("Approve").first.click()
    tab.button("Edit", tab.approvals).first.click()
    tab.page.get_by_label("Location").fill("The park")
    tab.button("Approve with changes").click()
    tab.say("Not the gym")
    expect(tab.approvals.get_by_role("status")).to_contain_text(["This is the result of your change."])
    tab.button("Approve").click()
    tab.settles_on("Two.")
    assert model.requests[-1].last_user_text == "Not the gym"
    ids = {event["title"]: event["id"] for event in tab.events()}
    assert set(ids) == {"Dentist", "Lunch"}

    move = Call("update_calendar_event", {"event_id": ids["Dentist"], "start_at": "4pm", "location": "York"})
    deletions = [Call("delete_calendar_event", {"event_id": ids[title]}) for title in ("Dentist", "Lunch")]
    model.add(move, "Moved.", Reply(*deletions), "Kept.")
    tab.say("Move it")
    tab.button("Edit", tab.approvals).click()
    expect(tab.approvals).to_contain_text('Change "Dentist"')
    tab.page.get_by_label("Location").fill("")
    tab.button("Approve with changes").click()
    expect(tab.approvals).to_contain_text("Location: (removed)")
    tab.button("Approve").click()
    tab.settles_on("Two.", "Moved.")
    assert "location" not in told(model)[-1]

    tab.say("Clear my week")
    tab.button("Edit", tab.approvals).last.click()
    expect(tab.approvals.last).to_contain_text('Delete "Lunch"')
    tab.button("Deny all").click()
    tab.settles_on("Two.", "Moved.", "Kept.")
    expect(tab.page.locator(".unrun")).to_contain_text(['Add "Gym"', 'Delete "Dentist"', 'Delete "Lunch"'])


def test_an_emptied_field_does_not_get_its_default_and_decisions_outlast_a_failed_request(tab, model):
    model.add(Call("send_gift"), "Sent.")
    tab.pick("shop")
    tab.say("Thank Mei")
    tab.button("Edit", tab.approvals).click()
    for label in ("Card", "Wrap", "Boxes"):
        tab.approvals.get_by_label(label).fill("")
    tab.button("Approve with changes").click()
    # A number cannot be empty, and leaving it out would mean 2.
    expect(tab.approvals.locator("input:invalid")).to_be_focused()
    tab.page.get_by_label("Boxes").fill("1.00000000000000000001")
    expect(tab.approvals).to_contain_text("This number is too long to send exactly.")
    tab.page.get_by_label("Boxes").fill("1")
    tab.page.route("**/run", lambda route: route.fulfill(status=403), times=1)
    tab.button("Approve with changes").click()
    expect(tab.approvals.get_by_role("definition")).to_have_text(["—", "—", "1"])
    tab.button("Send them").click()
    tab.settles_on("Sent.")
    assert "None '' 1" in told(model)[-1]
