import json

from benchmarks.pdfs import pdf, words
from sureloop.testing import Call
from tests.harness.client import approve, new_id
from tests.harness.waiting import until
from tests.storage.documents.samples import SCAN, locked_pdf, workbook
from tests.system.runs.parts import inline, named


def upload(chat, name, data):
    return chat.request("POST", "/v1/files", files={"file": (name, data)}).json()


def test_a_documents_pages_are_its_owners_until_its_thread_is_deleted(model, chat):
    file = upload(chat, "report.pdf", pdf(words("Sales rose."), SCAN))
    model.add("They rose.")
    chat.say([named("file", file["id"], "document")])
    assert "Sales rose." in json.dumps(model.requests[0].messages)
    assert file["pages"] == chat.history()["messages"][0]["metadata"]["files"][0]["pages"] == 2

    def page(number, by=chat):
        return by.request("GET", f"/v1/files/{file['id']}/pages/{number}").json()

    assert page(1) == {"page": 1, "pages": 2, "text": "Sales rose.", "scan": False}
    assert page(2)["scan"]
    assert [page(number)["code"] for number in (0, 3, "x")] == [*["page_not_found"] * 2, "invalid_input"]
    assert page(1, chat.other_device(user=new_id()))["code"] == "file_not_found"
    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()
    until(lambda: page(1).get("code") == "file_not_found")


def test_a_refusal_names_its_cause_to_an_upload_and_to_a_run(model, chat):
    assert upload(chat, "a.pdf", locked_pdf())["code"] == "encrypted_document"
    message = {"id": "m", "role": "user", "content": [inline(locked_pdf(), "application/pdf", "document")]}
    body = {"threadId": chat.thread, "runId": new_id(), "messages": [message]}
    problem = chat.request("POST", f"/v1/agents/{chat.agent}/run", json=body).json()
    assert (problem["code"], problem["field"]) == ("encrypted_document", "messages[0].content[0]")
    assert "password" in problem["detail"]
    assert model.requests == []


def test_a_workbook_becomes_a_table_without_being_retyped(model, open_chat):
    chat = open_chat("tables")
    file = upload(chat, "sales.xlsx", workbook(Sales=[["item", "price"], ["Tea", 1.25], ["Pot", 20]]))
    model.add(Call("import_table", {"name": "sales", "file": file["id"]}))
    model.add(Call("query_db", {"sql": "SELECT sum(price) FROM sales"}), "Done.")
    [question] = chat.say([named("file", file["id"], "document")]).interrupts
    assert "21.25" in chat.resume(approve(question)).results[-1]
