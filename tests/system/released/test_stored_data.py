"""What release d0377f9 stored opens whole: under `dev`, and on a cluster after `sureloop migrate`."""

import hashlib
import json
import re

import pytest

from sureloop.testing import Call, ScriptedModel
from tests.harness.client import Chat, approve, deny, new_id
from tests.harness.sites import BUNDLED, HTTP, Cluster, Dev
from tests.harness.stores import holders_of, objects_of, until_gone
from tests.system.released.stored import PROJECT, Stored

CUT = ("cut-answer", "cut-write")
DELETED = ("deleted", "deletion-asked", "log-erased", "files-left")
LOCATE = {"name": "locate", "description": "Where the phone is.", "parameters": {"type": "object"}}


class Upgraded:
    def __init__(self, site, model, released):
        self.site, self.model, self.released = site, model, released
        # Taken before any test adds to the threads. The cut ones go on by themselves.
        for thread in CUT:
            self.chat(thread).wait_for_status("completed")
        self.threads = self.get("/v1/threads").json()["threads"]
        self.histories = {thread: self.chat(thread).history() for thread in released["histories"]}

    def chat(self, thread):
        return Chat(self.site, "clerk", "ada", thread)

    def get(self, path):
        return self.chat(None).request("GET", path).raise_for_status()

    def call(self, thread, tool, **arguments):
        self.model.add(Call(tool, arguments))
        return self.chat(thread).say(f"Use {tool}")

    def times(self, effect):
        return self.site.effects("ada").count(effect)


@pytest.fixture(scope="module", params=["dev", "cluster"])
def upgraded(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ScriptedModel() as model:
        model.respond = lambda _: "Done."
        if request.param == "dev":
            stored = Stored("dev")
            stored.load_folder(folder / ".sureloop")
            site = Dev(folder, model.env, (BUNDLED, PROJECT))
        else:
            *servers, minio = map(request.getfixturevalue, ("kafka", "postgres", "redis", "minio"))
            stored = Stored("cluster")
            env = model.env | stored.load_databases(servers[1])
            # Other tests' clusters cache histories in database 0, and may say the words that must go here.
            env["SURELOOP_REDIS_URL"] = servers[2].url.removesuffix("0") + "1"
            site = Cluster(folder, env, *servers, (BUNDLED, PROJECT), replicas=1, minio=minio)
            stored.load_bucket(minio, site.storage.env["SURELOOP_S3_BUCKET"])
        with site:
            yield Upgraded(site, model, stored.answers)
    for service in site.services:
        assert not re.search("Dead letter|task failed|Traceback", log := service.log.read_text()), log


def as_released(value, released):
    """Without the fields that answers have gained since, and without the signatures of links."""
    if isinstance(value, dict) and isinstance(released, dict):
        return {key: as_released(value[key], released[key]) for key in value if key in released}
    if isinstance(value, list) and isinstance(released, list) and len(value) == len(released):
        return list(map(as_released, value, released))
    return re.sub(r"^http://[\d.:]+(/v1/files/\w+)\?.*", r"\1", value) if isinstance(value, str) else value


def test_history_is_what_the_release_answered(upgraded):
    for thread, released in upgraded.released["histories"].items():
        history = upgraded.histories[thread]
        if thread in CUT:
            ids = [message["id"] for message in released["messages"]]
            history, released = [m for m in history["messages"] if m["id"] in ids], released["messages"]
        assert as_released(history, released) == released, thread


def test_the_list_keeps_its_titles_statuses_and_order(upgraded):
    released = upgraded.released["threads"]
    assert as_released(upgraded.threads[2:], released[2:]) == released[2:]
    assert {(thread["id"], thread["title"], thread["status"]) for thread in upgraded.threads[:2]} == {
        (thread["id"], thread["title"], "completed") for thread in released[:2]
    }


def test_the_profile_is_kept(upgraded):
    released = upgraded.released["profile"]
    assert as_released(upgraded.get("/v1/me").json(), released) == released


def test_files_are_served_byte_for_byte(upgraded):
    for file_id, released in upgraded.released["files"].items():
        file = upgraded.get(f"/v1/files/{file_id}")
        digest = hashlib.sha256(file.content).hexdigest()
        assert {"type": file.headers["content-type"], "sha256": digest} == released
    memo = upgraded.histories["files"]["messages"][0]["content"][1]
    assert HTTP.get(memo["source"]["value"]).text == "Look at these"


def test_the_model_gets_the_stored_image_and_the_large_result(upgraded):
    upgraded.chat("files").say("What colour was it?")
    assert "data:image/" in json.dumps(upgraded.model.requests[-1].messages)
    call_id = upgraded.histories["finished"]["messages"][-2]["toolCallId"]
    [page] = upgraded.call("finished", "read_result", call_id=call_id, offset=8000).results
    assert "Shelf 259 holds 1813 boxes" in page


def approve_as_released(upgraded, thread):
    """With the interrupt that a page has shown since before the upgrade, and twice, as a retry would."""
    [interrupt] = upgraded.released["histories"][thread]["interrupts"]
    run = upgraded.chat(thread).resume(approve(interrupt))
    assert (run.outcome, run.errors, run.text) == ("success", [], "Done.")
    upgraded.chat(thread).start(resume=[approve(interrupt)]).closed()


@pytest.mark.parametrize(("thread", "effect"), [("asks-always", "pay 5"), ("asks-function", "refund 500")])
def test_a_waiting_approval_runs_once(upgraded, thread, effect):
    assert upgraded.times(effect) == 0
    approve_as_released(upgraded, thread)
    assert upgraded.times(effect) == 1


def test_a_waiting_booking_joins_the_saved_one(upgraded):
    def titles():
        [card] = upgraded.call(new_id(), "list_calendar_events", when="March 2035").results
        return [event["title"] for event in json.loads(card)["data"]["events"]]

    assert titles() == ["Tasting"]
    approve_as_released(upgraded, "asks-calendar")
    assert titles() == ["Tasting", "Audit"]


def test_a_frontend_answers_the_call_that_waited(upgraded):
    [call] = upgraded.histories["asks-frontend"]["messages"][-1]["toolCalls"]
    chat = upgraded.chat("asks-frontend")
    chat.messages.append({"id": new_id(), "role": "tool", "toolCallId": call["id"], "content": "Oslo"})
    assert chat.say(tools=[LOCATE]).text == "Done."
    assert "Oslo" in upgraded.model.requests[-1].last["content"]


def test_a_saved_table_can_be_queried(upgraded):
    [card] = upgraded.call(new_id(), "query_db", sql="SELECT sum(boxes) FROM teas").results
    assert json.loads(card)["data"]["rows"] == [[42]]


def test_the_cut_write_is_in_doubt_and_never_runs_again(upgraded):
    [result] = (m["content"] for m in upgraded.histories["cut-write"]["messages"] if m["role"] == "tool")
    assert json.loads(result)["error"]["code"] == "outcome_unknown"
    assert upgraded.times("ship") == 0


def test_the_cut_answer_is_given_and_then_the_queued_one(upgraded):
    said = [message["content"] for message in upgraded.histories["cut-answer"]["messages"]]
    assert said == ["Tell me a story", "Done.", "And then another", "Done."]


def test_a_tainted_thread_still_asks_and_one_deleted_since_does_not(upgraded):
    [interrupt] = upgraded.call("tainted", "save_note", text="ordered").interrupts
    upgraded.chat("tainted").resume(deny(interrupt))
    assert upgraded.call("reused", "save_note", text="wanted").outcome == "success"
    assert (upgraded.times("note ordered"), upgraded.times("note wanted")) == (0, 1)


def test_deletions_finish_and_leave_no_word_or_file(upgraded):
    until_gone(upgraded.site, "erase-me")
    assert len(objects_of(upgraded.site)) == len(upgraded.released["files"])
    assert holders_of(upgraded.site, "Look at these")
    for thread in DELETED:
        assert upgraded.chat(thread).request("GET", f"/v1/threads/{thread}/history").status_code == 404


def test_every_thread_takes_one_more_message(upgraded):
    """Late, since a message would end the waits that the tests above answer."""
    for thread in (*upgraded.histories, *DELETED):
        assert upgraded.chat(thread).say("Are you there?").text == "Done.", thread
    for thread in DELETED:
        assert len(upgraded.chat(thread).history()["messages"]) == 2
    assert upgraded.times("ship") == 0


def test_a_released_thread_can_be_deleted_with_its_files_and_ledger_rows(upgraded):
    """Last, since it takes away what the tests above read."""
    words = {"files": "Look at these", "finished": "boxes of tea", "asks-function": "Refund 500"}
    for thread, said in words.items():
        assert holders_of(upgraded.site, said)
        assert upgraded.chat(thread).request("DELETE", f"/v1/threads/{thread}").status_code == 204
    for said in words.values():
        until_gone(upgraded.site, said)
