"""Notes, typed answers and citations."""

import json
import re

from playwright.sync_api import expect

from sureloop.testing import Call, Reply
from tests.storage.documents.samples import SCAN, locked_pdf, pdf, words


def test_a_typed_answer_stays_as_written_and_notes_are_listed_and_deleted(tab, model):
    notes = Reply(Call("remember", {"text": "Likes <b>tea</b>"}), Call("remember", {"text": "Is in Oslo"}))
    model.add(notes, "Billing, I think.", json.dumps({"team": "__init__", "files": ["*.py*", "C:\\*"]}))
    tab.pick("triage")
    tab.say("Sort it")
    tab.settles_on("team__init__files*.py*C:\\*")
    thread = tab.thread
    tab.button("Inspector").click()
    expect(tab.page.locator(".span.guard")).to_contain_text(["It did not fit the schema"])

    tab.page.get_by_role("link", name="Account").click()
    listed = tab.page.locator(".memories li")
    tab.button("Delete this note", listed.filter(has_text="Oslo")).press("Enter")
    tab.button("Delete").press("Enter")
    expect(listed).to_have_text([re.compile("^Likes <b>tea</b>")])
    expect(tab.page.get_by_role("heading", name="Notes")).to_be_focused()
    assert [it["text"] for it in tab.api("GET", "/v1/me/memories").json()["memories"]] == ["Likes <b>tea</b>"]
    listed.get_by_role("link").click()
    expect(tab.page).to_have_url(re.compile(f"/threads/{thread}$"))


def test_a_citation_opens_its_page_with_the_quote_marked(tab, model):
    terms = words("The rent is 1000 a <b>year</b>.", "The RENT is", "100, and the de-", "posit is returned.")
    tab.attach("locked.pdf", locked_pdf(), "application/pdf")
    expect(tab.dock).to_contain_text("locked.pdf: The PDF is encrypted.")
    with tab.page.expect_response("**/v1/files") as upload:
        tab.attach("lease.pdf", pdf(words("Cover"), terms, SCAN), "application/pdf")
    file = upload.value.json()["id"]
    answer = 'It says "the rent is 100" and "the deposit is returned".'
    model.add(Call("read_file", {"file_id": file, "page": 3}), answer)
    tab.say("What do I pay?")
    tab.settles_on(answer)
    expect(tab.page.locator(".files .file")).to_have_text([re.compile("^lease.pdf · 3 pages")])

    reader = tab.page.get_by_role("dialog", name="lease.pdf")
    tab.button("lease.pdf Page 2").press("Enter")
    marks = [re.compile(r"^The RENT is\s100$"), re.compile(r"^the de\W*posit is returned$")]
    expect(reader.locator("mark")).to_have_text(marks)
    expect(reader).to_contain_text("1000 a <b>year</b>")
    tab.button("Next page").press("Enter")
    expect(reader).to_contain_text(re.compile("This page is a scan.*Page 3 of 3"))
    tab.page.keyboard.press("Escape")
    tab.api("DELETE", f"/v1/files/{file}")
    tab.page.keyboard.press("Enter")
    expect(reader).to_contain_text("This document has been deleted")
