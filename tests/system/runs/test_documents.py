"""A document's way from a message to the model, and back as a citation."""

import json

from sureloop.testing import Call
from tests.harness.client import new_id
from tests.storage.documents import samples
from tests.system.runs.parts import inline, seen_by, words

QUOTE = "The deposit is returned within 30 days"


def document(*pages):
    return inline(samples.pdf(*pages), "application/pdf", "document")


def test_a_short_one_is_in_the_prompt_and_only_a_true_quote_is_cited_also_in_a_fork(chat, model):
    model.add(f'It says "{QUOTE}", and not "The deposit is kept for good".')
    run = chat.say([words("When?"), document(samples.words("A lease."), samples.words(QUOTE))])
    assert f"[Page 2 of 2.]\n{QUOTE}" in model.requests[0].last_user_text
    [cited] = run.of("MESSAGES_SNAPSHOT")[-1]["messages"][-1]["metadata"]["citations"]
    assert (cited["page"], cited["quote"]) == (2, QUOTE)

    fork = chat.other_device(thread=new_id())
    chat.request("POST", f"/v1/threads/{chat.thread}/fork", json={"threadId": fork.thread}).raise_for_status()
    chat.request("DELETE", f"/v1/threads/{chat.thread}").raise_for_status()
    [cited] = fork.history()["messages"][-1]["metadata"]["citations"]
    assert fork.request("GET", f"/v1/files/{cited['fileId']}/pages/2").json()["text"] == QUOTE


def test_a_long_one_is_searched_and_paged_and_its_scans_are_seen(chat, model):
    pages = [*[samples.SCAN] * 9, *[samples.words(*["Other matters, at some length."] * 30)] * 80]
    file = chat.request(
        "POST", "/v1/files", files={"file": ("lease.pdf", samples.pdf(*pages, samples.words(QUOTE)))}
    ).json()
    asked = [{"search": "deposits"}, {"page": 91}, {"page": 9}]
    model.add(*(Call("read_file", {"file_id": file["id"], **it}) for it in asked), f"“{QUOTE}”")
    run = chat.say([{"type": "document", "source": {"type": "file", "value": file["id"]}}])
    assert "Other matters" not in json.dumps(model.requests[0].messages)
    assert run.results[0].startswith(f"[Page 90] {QUOTE}\n[These pages are scans")
    assert "the last is 90" in run.results[1]
    assert (len(seen_by(model.requests[0])), "page 9]" in json.dumps(model.requests[-1].messages)) == (
        8,
        True,
    )
    assert chat.history()["messages"][-1]["metadata"]["citations"][0]["page"] == 90
