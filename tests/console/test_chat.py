from playwright.sync_api import expect

from sureloop.testing import Call, Hold, HttpError, Reply, Thought
from tests.harness.waiting import until


def test_stop_answer_again_and_delete(tab, model):
    model.add(
        Reply(Thought("Let me think."), "Once upon ", Hold(), "a time."),
        Reply(Thought("Briefly."), "The end."),
    )
    tab.say("Tell a story")
    expect(tab.answers).to_have_text(["Once upon"])
    expect(tab.page.get_by_text("Let me think.")).to_be_hidden()
    tab.page.get_by_text("Reasoning").click()
    expect(tab.page.get_by_text("Let me think.")).to_be_visible()
    tab.button("Stop").press("Enter")
    expect(tab.page.locator(".ending")).to_contain_text("Stopped")
    expect(tab.box).to_be_focused()
    assert tab.history()["status"] == "cancelled"
    until(lambda: model.requests[0].abandoned)

    tab.button("Try again").click()
    tab.settles_on("The end.")
    expect(tab.said).to_have_text(["Tell a story"])

    address = tab.page.url
    tab.options("Tell a story")
    tab.button("Delete…").click()
    tab.button("Delete").click()
    expect(tab.page.get_by_text("Your chats will appear here.")).to_be_visible()
    expect(tab.answers).to_have_count(0)
    expect(tab.page.get_by_text("deleted elsewhere")).to_have_count(0)
    assert tab.api("GET", f"/v1/threads/{address.rpartition('/')[2]}/history").status_code == 404


def test_a_failed_run_says_why_and_can_be_tried_again(tab, model):
    model.add(Reply("Half an ans", cut=True), HttpError(400), "Whole.")
    tab.say("Hello")
    expect(tab.page.locator(".ending")).to_contain_text("Failed")
    notice = tab.history()["messages"][-1]["content"]
    tab.settles_on(notice)
    tab.button("Inspector").click()
    expect(tab.page.locator(".run .guard small")).to_have_text(
        ["Retry · Reply broke off", "Give up · Request rejected", "Model failed"]
    )
    tab.button("Try again").click()
    tab.settles_on("Whole.")

    tab.say("word " * 20_000 + "!")
    expect(tab.page.get_by_role("alert")).to_contain_text("100,000")
    tab.button("Edit").click()
    assert len(tab.box.input_value()) == 100_001


def test_stages_and_a_tools_progress_show_live_and_in_the_inspector(tab, model, site):
    hold = Hold()
    model.add(
        "HANDOFF: List the events.",
        Reply(hold, Call("list_calendar_events")),
        "None.",
        Reply("You are free.", usage=(1200, 7)),
    )
    tab.pick("staged")
    tab.say("What is on?")
    expect(tab.page.locator("[aria-current=step]")).to_have_text("Execution")
    hold.release()
    tab.settles_on("You are free.")
    expect(tab.transcript).to_contain_text("Nothing on the calendar.")

    tab.button("Inspector").click()
    expect(tab.page.locator(".run .stage")).to_have_text(["Intent", "Execution", "Organization"])
    expect(tab.page.locator(".span-name")).to_have_text(["Model", "Model", "Tool", "Model", "Model"])
    expect(tab.page.locator(".span").last).to_contain_text("1,200 tokens in, 7 out")
    starts = [bar.bounding_box()["x"] for bar in tab.page.locator(".track i").all()]
    assert starts == sorted(starts)
    assert starts[0] < starts[-1]
    tab.page.emulate_media(color_scheme="dark")
    assert tab.barriers() == []
    tab.button("Tools").click()
    tab.page.get_by_label("Find a tool").fill("refund")
    expect(tab.page.locator(".toolset summary")).to_have_text(["refund_orderMakes changes · Always asks"])

    model.add(Call("count_stock"), "Seven.")
    tab.page.get_by_role("link", name="New chat").click()
    tab.pick("shop")
    tab.say("Count")
    expect(tab.page.locator(".remark")).to_have_text("Aisle 2 of 5")
    expect(tab.transcript.get_by_role("progressbar")).to_have_attribute("value", "0.4")
    site.open_gate(tab.user)
    tab.settles_on("Seven.")
    tab.page.get_by_role("link", name="What is on?").click()
    expect(tab.page.get_by_label("Agent")).to_have_value("staged")


def test_any_card_is_drawn_and_a_large_result_waits_to_be_asked_for(tab, model):
    impostor = Call("show_order", {"customer": "Li", "type": "calendar_list.v1"})
    model.add(Reply(Call("show_order"), impostor, Call("export_orders")), "Here.", "Ordered.")
    downloads = []
    tab.page.on("request", lambda sent: "/v1/files/" in sent.url and downloads.append(sent.url))
    tab.pick("shop")
    tab.say("Show me")
    tab.settles_on("Here.")
    card = tab.page.locator("[data-card='order_card.v2']")
    expect(card).to_contain_text("OrderCustomerMeiPaidYesTracking number9007199254740993")
    expect(card.get_by_role("columnheader")).to_have_text(["Item", "Unit price"])
    expect(card.get_by_role("cell")).to_have_text(["Oolong tea", "12.5", "Teapot", "40"])
    expect(card.get_by_role("link", name="Track")).to_have_attribute("href", "https://example.com/7")
    expect(tab.page.locator("[data-card='calendar_list.v1']")).to_contain_text("CustomerLi")

    assert downloads == []
    tab.page.get_by_role("button", name="Load the whole result").click()
    tab.button("Show more (3,975 left)").click()
    expect(tab.transcript).to_contain_text("order-99.")

    tab.button("Reorder", card).click()
    tab.settles_on("Here.", "Ordered.")
    assert model.requests[-1].last_user_text == "Again"

    model.add(
        Call("save_table", {"name": "tea", "columns": ["Kind", "Kg"], "rows": [["Oolong", "2"]]}), "Saved."
    )
    tab.pick("tables")
    tab.say("Keep this")
    tab.settles_on("Here.", "Ordered.", "Saved.")
    expect(tab.page.locator("[data-card='table_card.v1']")).to_have_text("tea 1 rowSavedKindKgOolong2")
