"""Editing, rating, forking, naming, archiving and finding chats, and hearing of changes to them."""

from playwright.sync_api import expect

from sureloop.testing import Hold, Reply
from tests.console.tab import BOOK, PHONE
from tests.harness.waiting import until


def test_a_message_is_edited_and_an_answer_redone_rated_and_forked_by_keyboard(tab, model):
    model.add(BOOK, "Booked.", "All set.", "Paris.", Reply("Rome ", Hold()), "Oslo.")
    tab.say("Book Sam")
    tab.button("Approve").click()
    tab.settles_on("Booked.")
    tab.button("Answer again").press("Enter")
    tab.settles_on("All set.")
    expect(tab.dock.get_by_role("status")).to_have_count(0)
    tab.attach("atlas.txt", b"Maps", "text/plain")
    tab.say("Capital of France?")
    tab.settles_on("All set.", "Paris.")

    edit, typed = tab.button("Edit this message").last, tab.page.get_by_label("Your edit")
    edit.press("Enter")
    tab.page.keyboard.press("Escape")
    expect(edit).to_be_focused()
    tab.page.keyboard.press("Enter")
    expect(typed).to_have_value("Capital of France?")
    typed.fill("Capital of Italy?")
    tab.page.reload()
    expect(typed).to_have_value("Capital of Italy?")
    assert tab.barriers() == []
    typed.press("Enter")
    expect(tab.answers).to_have_text(["All set.", "Rome"])
    edit.press("Enter")
    typed.fill("Capital of Norway?")
    typed.press("Enter")
    tab.settles_on("All set.", "Oslo.")
    expect(tab.said).to_have_text(["Book Sam", "Capital of Norway?"])
    prompt = str(model.requests[-1].messages)
    assert [word in prompt for word in ("France", "Italy", "Norway", "atlas.txt")] == [
        False,
        False,
        True,
        True,
    ]

    def ratings():
        return [m["metadata"]["feedback"] for m in tab.history()["messages"] if "feedback" in m["metadata"]]

    tab.button("Good answer").first.press("Enter")
    tab.button("Bad answer").last.press("Enter")
    expect(tab.page.get_by_label("What was good or bad?")).to_be_focused()
    tab.page.keyboard.type("<b>Curt</b>\n")
    expect(tab.button("Your comment: <b>Curt</b>")).to_be_focused()
    until(lambda: ratings() == [{"rating": "up"}, {"rating": "down", "comment": "<b>Curt</b>"}])
    tab.page.reload()
    expect(tab.button("Your comment: <b>Curt</b>")).to_be_visible()
    tab.page.get_by_role("button", name="Good answer", pressed=True).press("Enter")
    until(lambda: len(ratings()) == 1)

    tab.button("Fork from here").first.press("Enter")
    expect(tab.page).to_have_title("Fork: Book Sam · Sureloop")
    tab.settles_on("All set.")
    expect(tab.chats).to_have_text(["Fork: Book Sam", "Book Sam"])
    tab.chats.last.click()
    tab.settles_on("All set.", "Oslo.")
    assert len(tab.events()) == 1


def test_an_answer_that_cannot_be_redone_without_its_effects_says_so(tab, model):
    model.add("HANDOFF: Book Sam.", BOOK, "Done.", "Booked.")
    tab.pick("staged")
    tab.say("Book Sam")
    tab.button("Approve").click()
    tab.button("Answer again").click()
    expect(tab.dock).to_contain_text("This agent cannot answer again without repeating what it did.")
    tab.settles_on("Booked.")
    assert len(tab.events()) == 1


def test_chats_are_renamed_archived_found_edited_and_forked_in_chinese_on_a_phone(open_tab, model):
    model.add("茶到了。", "已预订会议室。", "改好了。")
    tab = open_tab(device=PHONE | {"locale": "zh-CN"})
    tab.say_elsewhere("tea", "买茶")
    tab.say("明天开会")
    tab.settles_on("已预订会议室。")
    tab.button("明天开会").tap()
    tab.page.get_by_label("对话名称").fill("周会 <i>")
    tab.button("重命名").tap()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("周会 <i>")

    tab.button("对话列表").tap()
    tab.button("“周会 <i>”的选项").tap()
    assert tab.barriers() == []
    tab.button("归档").tap()
    expect(tab.chats).to_have_text(["买茶"])
    search = tab.page.get_by_label("搜索对话")
    search.fill("咖啡")
    expect(tab.page.get_by_text("没有找到相关对话。")).to_be_visible()
    search.fill("会议")
    expect(tab.page.get_by_role("list", name="已归档").get_by_role("link")).to_have_text(["周会 <i>"])
    search.clear()
    expect(tab.chats).to_have_text(["买茶"])
    tab.button("已归档的对话").tap()
    expect(tab.chats).to_have_text(["周会 <i>"])
    # A tap this soon after the last would be a double one.
    tab.button("已归档的对话").press("Enter")
    expect(tab.chats).to_have_text(["买茶"])
    tab.page.keyboard.press("Escape")
    tab.button("取消归档").tap()
    expect(tab.dock).not_to_contain_text("已归档")

    tab.button("编辑这条消息").tap()
    tab.page.get_by_label("编辑后的消息").fill("后天开会")
    tab.button("发送修改").tap()
    tab.settles_on("改好了。")
    tab.button("回答得好").tap()
    tab.button("添加评论").tap()
    tab.page.get_by_label("哪里好，哪里不好？").fill("很快")
    tab.button("保存").tap()
    expect(tab.button("你的评论：很快")).to_be_visible()
    assert tab.page.locator(".scroller").evaluate("box => box.scrollWidth") == 390
    tab.button("对话列表").tap()
    tab.button("“买茶”的选项").tap()
    tab.button("创建分支").tap()
    tab.settles_on("茶到了。")
    expect(tab.button("分支：买茶")).to_be_visible()
    expect(tab.page.get_by_role("dialog")).to_have_count(0)


def test_a_chat_beyond_the_list_is_named_and_followed(tab, model):
    model.add("Old.", "New.", "Later.")
    tab.page.goto("about:blank")
    tab.say_elsewhere("old", "The oldest")
    tab.say_elsewhere("new", "Newer")
    for number in range(58):
        tab.api("POST", "/v1/threads/new/fork", json={"threadId": f"copy-{number}"})
    tab.page.goto(f"{tab.site.gateways[0].url}/threads/old")
    expect(tab.page).to_have_title("The oldest · Sureloop")
    expect(tab.chats).to_have_text(["Newer"] * 50)
    tab.button("Show more").click()
    expect(tab.chats).to_have_count(60)

    tab.api("PATCH", "/v1/threads/old", json={"title": "Renamed"})
    expect(tab.page).to_have_title("Renamed · Sureloop")
    tab.say_elsewhere("old", "More")
    tab.settles_on("Old.", "Later.")
    tab.box.fill("half a thought")
    tab.api("DELETE", "/v1/threads/old")
    expect(tab.dock).to_contain_text("That chat was deleted elsewhere.")
    expect(tab.answers).to_have_count(0)
    expect(tab.chats).to_have_count(59)
    expect(tab.box).to_have_value("half a thought")


def test_a_chat_whose_agent_is_deleted_says_so(tab, model, passing_agent):
    model.add("Hello.", "Still here.")
    tab.pick("seasonal")
    tab.say("Hi")
    tab.settles_on("Hello.")
    passing_agent.unlink()
    until(lambda: "seasonal" not in tab.api("GET", "/v1/agents").text)
    tab.say("Anyone?")
    expect(tab.page.get_by_role("alert")).to_contain_text("Not sent. That agent is no longer available.")
    told = "This chat’s agent, Seasonal, is no longer available. Assistant will answer"
    expect(tab.dock).to_contain_text(told)
    tab.api("PATCH", f"/v1/threads/{tab.thread}", json={"title": "Still live"})
    expect(tab.chats).to_have_text(["Still live"])
    tab.page.reload()
    expect(tab.dock).to_contain_text(told)
    tab.button("Try again").click()
    tab.settles_on("Hello.", "Still here.")
    tab.pick("shop")
    expect(tab.dock).not_to_contain_text(told)
