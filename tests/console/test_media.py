import io
import json
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect
from websockets.sync.client import connect

from sureloop.testing import Call
from tests.console.tab import BOOK
from tests.harness.sites import token
from tests.harness.waiting import until

SESSIONS_PER_USER = 3
SENTENCE = "Book a meeting tomorrow at three."
BRING = """(target, [type, name, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], name, {type: "image/png"}));
    const init = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    target.dispatchEvent(type === "paste" ? new ClipboardEvent(type, init) : new DragEvent(type, init));
}"""
HOLD_SOCKETS = """() => {
    const { send } = WebSocket.prototype;
    const allowed = new Promise((resolve) => { window.letThrough = resolve; });
    WebSocket.prototype.send = function (frame) {
        window.heldSocket = this;
        allowed.then(() => send.call(this, frame));
    };
    // The meter is drawn anew for each 100 ms, and its bars move while there is sound among them.
    window.framesHeard = 0;
    const meter = { subtree: true, attributeFilter: ["d"] };
    window.counter ??= new MutationObserver(() => window.framesHeard++);
    window.counter.observe(document.body, meter);
}"""


def png(width):
    out = io.BytesIO()
    Image.new("RGB", (width, 40), "teal").save(out, "PNG")
    return out.getvalue()


def test_images_come_by_picker_paste_and_drop(tab, model):
    model.add(Call("save_note", {"text": "Teal"}))
    tab.pick("shop")
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Attach images or files").click()
    files = {"picked.png": png(41), "torn.png": png(50)[:60], "unwanted.png": png(60)}
    chooser.value.set_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )
    expect(tab.page.get_by_role("alert")).to_contain_text("torn.png")
    tab.button("Remove unwanted.png").click()
    for way, width in [("paste", 42), ("drop", 43)]:
        tab.box.evaluate(BRING, [way, f"{way}.png", list(png(width))])
        expect(tab.button(f"Remove {way}.png")).to_be_visible()
    tab.say("What colour?")
    expect(tab.approvals).to_contain_text("This chat holds outside content")
    assert [part["type"] for part in model.requests[0].last["content"]].count("image_url") == 3

    tab.page.reload()
    expect(tab.said).to_have_text(["What colour?"])
    for index, width in enumerate([41, 42, 43]):
        expect(tab.transcript.locator("img").nth(index)).to_have_js_property("naturalWidth", width)


def test_send_waits_for_an_upload_in_any_chat_and_an_svg_is_a_document(tab, model):
    model.add("One.", "Two.")
    tab.say("First")
    tab.settles_on("One.")
    held = []
    tab.page.route("**/v1/files", lambda route: held.append(route))
    tab.attach("unwanted.png", png(41))
    with tab.page.expect_event("requestfailed", lambda sent: sent.url.endswith("/v1/files")):
        tab.button("Cancel the upload of unwanted.png").click()
    tab.attach("logo.svg", b'<svg xmlns="http://www.w3.org/2000/svg"/>', "image/svg+xml")
    tab.page.get_by_role("link", name="New chat").click()
    expect(tab.page.locator(".attachments")).to_have_count(0)
    tab.chats.click()
    tab.say("And this?")
    expect(tab.page.get_by_role("button", name="Sends when everything is ready")).to_be_visible()
    tab.page.get_by_role("link", name="New chat").click()
    held[-1].continue_()
    tab.chats.click()
    tab.settles_on("One.", "Two.")
    assert [file["name"] for file in tab.history()["messages"][2]["metadata"]["files"]] == ["logo.svg"]
    assert "And this?" in model.requests[1].last_user_text


def test_a_voice_message_is_recorded_while_the_button_is_held(tab, model, dashscope):
    dashscope.hears(SENTENCE)
    model.add("Heard.")
    tab.page.context.grant_permissions(["microphone"])
    tab.button("Hold to record a voice message").press("Enter")
    expect(tab.page.get_by_role("status")).to_have_text("Recording")
    tab.page.keyboard.press("Escape")

    tab.button("Hold to record a voice message").hover()
    tab.page.mouse.down()
    expect(tab.page.get_by_role("timer")).not_to_have_text("0:00")
    tab.page.mouse.up()
    tab.settles_on("Heard.")
    expect(tab.said).to_have_text([SENTENCE])
    assert model.requests[0].last_user_text == SENTENCE
    tab.page.get_by_label("Voice message", exact=True).evaluate("audio => audio.play()")


def record(tab):
    tab.button("Hold to record a voice message").press("Enter")
    expect(tab.page.get_by_role("timer").last).to_have_text(re.compile("^0:(?!00)"))


def test_a_recording_joins_the_draft_and_never_denies_an_approval(tab, model, dashscope):
    tab.page.context.grant_permissions(["microphone"])
    dashscope.hears(SENTENCE)
    model.add(BOOK, "Booked.")
    tab.box.fill("Look:")
    tab.attach("photo.png", png(41))
    expect(tab.button("Remove photo.png")).to_be_visible()
    record(tab)
    tab.button("photo.png").click()
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("dialog")).to_have_count(0)
    expect(tab.button("Send the recording")).to_be_visible()
    # Leaving in the middle of it.
    tab.page.evaluate("history.pushState(null, '', '/threads/other'); dispatchEvent(new Event('popstate'))")
    expect(tab.box).to_be_empty()
    tab.page.go_back()
    expect(tab.button("Remove the recording")).to_be_visible()
    tab.button("Send").click()
    expect(tab.approvals).to_be_visible()
    assert f"Look:\n{SENTENCE}" in model.requests[0].last_user_text
    assert [part["type"] for part in model.requests[0].last["content"]].count("image_url") == 1

    record(tab)
    tab.button("Send the recording").click()
    expect(tab.dock.get_by_role("alert")).to_contain_text("No speech was heard.")
    hint = tab.dock.get_by_role("status").filter(has_text="To go ahead, press Approve.")
    dashscope.hears("Yes.")
    record(tab)
    tab.button("Send the recording").click()
    tab.button("Close", hint).click()
    tab.say("好的！")
    tab.button("Close", hint).click()
    tab.box.clear()
    tab.button("Talk live").click()
    expect(tab.page.locator(".heard")).to_have_text("Listening…")
    dashscope.tasks[-1].final("Yes, please.")
    expect(hint).to_be_visible()
    dashscope.tasks[-1].final("Make it four.")
    expect(tab.box).to_have_value("Make it four.")
    tab.button("Approve").click()
    tab.settles_on("Booked.")
    assert len(tab.events()) == 1


def test_no_spoken_word_is_left_behind_and_live_talk_follows_the_agent(tab, model, dashscope):
    tab.page.context.grant_permissions(["microphone"])
    model.add("One.", "Two.", "Three.")
    dashscope.hears(SENTENCE)
    tab.box.fill("Please:")
    tab.button("Dictate").click()
    expect(tab.page.locator(".partial")).to_contain_text("Book")
    tab.button("Send").click()
    tab.settles_on("One.")
    expect(tab.said).to_have_text([f"Please: {SENTENCE}"])

    tab.attach("photo.png", png(41))
    expect(tab.button("Remove photo.png")).to_be_visible()
    tab.button("Talk live").click()
    expect(tab.page.locator(".heard")).to_have_text("Listening…")
    heard = dashscope.tasks[-1]
    tab.pick("shop")
    # Audio and frames share one socket, so the choice has arrived once later audio has.
    so_far = len(heard.audio)
    until(lambda: len(heard.audio) > so_far + 16_000)
    heard.final("What is this?")
    tab.settles_on("One.", "Two.")
    expect(tab.page.locator(".attachments")).to_have_count(0)
    heard.final("Thanks.")
    tab.settles_on("One.", "Two.", "Three.")
    assert "Help with orders." in model.requests[1].messages[0]["content"]
    files = [len(message["metadata"].get("files", ())) for message in tab.history()["messages"]]
    assert files == [0, 0, 1, 0, 0, 0]
    tab.button("Done").click()

    # The server is slow to get ready: it gets the first frame only when the test says.
    tab.page.evaluate(HOLD_SOCKETS)
    dashscope.hears(SENTENCE)
    tab.button("Dictate").click()
    expect(tab.page.locator(".meter path")).to_have_attribute("d", re.compile(r"v[3-9]|v\d\d"))
    expect(tab.page.locator(".heard")).to_have_text("Getting ready…")
    tab.button("Done").dblclick()
    tab.page.evaluate("letThrough()")
    expect(tab.box).to_have_value(SENTENCE)

    # It never gets ready: the words wait as a recording.
    tab.box.clear()
    tab.page.evaluate(HOLD_SOCKETS)
    tab.button("Dictate").click()
    tab.page.wait_for_function("() => window.framesHeard > 12")
    tab.page.evaluate("heldSocket.close()")
    expect(tab.dock.get_by_role("alert")).to_contain_text("The voice connection was lost.")
    dashscope.hears("Said early.")
    model.add("Four.")
    tab.button("Send").click()
    expect(tab.said.last).to_have_text("Said early.")
    tab.settles_on("One.", "Two.", "Three.", "Four.")


def test_dictation_fills_the_box_and_talking_starts_runs(tab, model, dashscope):
    dashscope.hears(SENTENCE)
    tab.page.context.grant_permissions(["microphone"])
    tab.box.fill("Please:")
    tab.button("Dictate").click()
    expect(tab.page.locator(".partial")).to_contain_text("Book a")
    expect(tab.box).to_have_value(f"Please: {SENTENCE}")
    tab.button("Done").click()
    expect(tab.button("Dictate")).to_be_visible()

    dashscope.hears("Book Sam.")
    model.add(BOOK, "Booked.")
    tab.box.clear()
    tab.button("Talk live").click()
    expect(tab.said).to_have_text(["Book Sam."])
    tab.button("Approve").click()
    tab.settles_on("Booked.")
    tab.button("Done").click()
    expect(tab.button("Talk live")).to_be_visible()
    assert len(tab.events()) == 1
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_noise_leaves_no_words_and_a_busy_server_says_so(tab, dashscope, site):
    tab.page.context.grant_permissions(["microphone"])
    tab.button("Dictate").click()
    expect(tab.page.locator(".heard")).to_have_text("Listening…")
    dashscope.tasks[-1].partial("Erm")
    expect(tab.page.locator(".heard")).to_have_text("Erm")
    dashscope.tasks[-1].final("")
    expect(tab.page.locator(".heard")).to_have_text("Listening…")
    tab.page.keyboard.press("Escape")
    expect(tab.page.get_by_role("alert")).to_contain_text("No speech was heard.")
    expect(tab.box).to_be_focused()
    expect(tab.box).to_be_empty()

    tab.page.get_by_label("Language").select_option("zh")
    with ExitStack() as others:
        for _ in range(SESSIONS_PER_USER):
            address = site.gateways[0].url.replace("http", "ws") + "/v1/transcriptions/stream"
            other = others.enter_context(connect(address, proxy=None))
            other.send(json.dumps({"type": "start", "token": token(tab.user)}))
            assert json.loads(other.recv()) == {"type": "ready"}
        tab.button("语音输入").click()
        expect(tab.page.get_by_role("alert")).to_contain_text("语音会话太多")
    expect(tab.button("语音输入")).to_be_visible()


def test_any_microphones_rate_becomes_16_khz(workspace):
    subprocess.run(["node", Path(__file__).with_name("resampling.mjs")], check=True)
