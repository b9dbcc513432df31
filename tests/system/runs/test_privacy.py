"""Erasing a user and exporting their data. Every store is searched for their id and their words."""

import json
import socket
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from sureloop.testing import Call, Reply
from sureloop_platform.users.ids import pseudonym
from tests.harness.client import Chat, approve, new_id
from tests.harness.sites import HTTP, sureloop, token
from tests.harness.stores import holders_of, objects_of, run_sql
from tests.harness.waiting import until
from tests.storage.images import samples
from tests.system.runs.parts import inline, words


def document(word):
    return inline(word.encode() * 3, "text/plain", "document") | {"metadata": {"filename": f"{word}.txt"}}


def upload(chat, word, name=None):
    files = {"file": (name or f"{word}.txt", word.encode() * 3, "text/plain")}
    return chat.request("POST", "/v1/files", files=files).raise_for_status().json()


def schedule(word):
    return {"agent": "probe", "message": word, "cron": "0 9 29 2 *"}


def leave_traces(chat, model, word):
    """In every table, and in a tool team's."""
    chat.request("PUT", "/v1/me", json={"name": word}).raise_for_status()
    upload(chat, word)
    chat.request("POST", "/v1/schedules", json=schedule(word)).raise_for_status()
    model.add(Call("publish", {"text": word}), f"Published {word}.")
    chat.resume(approve(chat.say([words(word), document(word)]).interrupts[0]))
    thread = f"/v1/threads/{chat.thread}"
    rated = f"{thread}/messages/{chat.history()['messages'][-1]['id']}/feedback"
    chat.request("PUT", rated, json={"rating": "up", "comment": word}).raise_for_status()
    chat.request("POST", f"{thread}/fork", json={"threadId": f"{word}-fork"}).raise_for_status()
    assert len(chat.request("GET", "/v1/threads", params={"q": word}).json()["threads"]) == 2
    booking = chat.other_device(agent="assistant", thread=new_id())
    model.add(Call("create_calendar_event", {"title": word, "start_at": "2099-01-01T10:00"}), "Booked.")
    booking.resume(approve(booking.say("Book it.").interrupts[0]))


def administrator(site, **claims):
    return Chat(site, "probe", scope="sureloop:admin", claims=claims)


def audit_of(admin, user):
    return admin.request("GET", "/v1/admin/audit", params={"user": user}).json()["calls"]


@contextmanager
def admitted(chat, method, path, **body):
    """A request whose body comes after the block. The server asks for it once it has let the user in."""
    request, answer = httpx.Request(method, f"http://127.0.0.1{path}", **body), {}
    headers = {**request.headers, "authorization": f"Bearer {token(chat.user)}", "expect": "100-continue"}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", chat.site.gateways[0].port), 60) as connection:
        connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        yield answer
        connection.sendall(request.read())
        answer["status"] = int(connection.recv(1000).split()[1])


def test_an_erasure_leaves_nothing_of_its_user_and_all_of_another(site, model, open_chat):
    gone, kept = open_chat(), open_chat()
    word, other = f"gone{new_id()}", f"kept{new_id()}"
    leave_traces(gone, model, word)
    leave_traces(kept, model, other)
    model.add(word, Reply(word, Call("wait")))
    gone.other_device().say(word, forwardedProps={"ephemeral": True})
    running = gone.other_device(thread=word).start(word)
    until(lambda: any("wait" in it for it in site.effects(gone.user)))
    holders = holders_of(site, other)
    totals = "SELECT sum(input_tokens) FROM usage WHERE user_id = ''"
    before = run_sql(site, totals)

    with (
        admitted(gone, "POST", "/v1/files", files={"file": (word, word.encode())}) as late_upload,
        admitted(gone, "POST", "/v1/schedules", json=schedule(word)) as late_schedule,
        admitted(gone, "PUT", "/v1/me", json={"name": word}),
    ):
        assert gone.request("DELETE", "/v1/me").status_code == 204
    assert late_upload == late_schedule == {"status": 409}
    assert running.finish().outcome == "cancelled"
    until(lambda: not holders_of(site, word), what="the runners to scrub their files")
    assert not holders_of(site, gone.user)
    assert (site.probe_folder / f"{gone.user}.erased").read_text() == "in home\n"
    assert run_sql(site, totals) == before
    rows = audit_of(administrator(site), pseudonym(gone.user))
    calls = {(it["tool"], it["outcome"], it["arguments"], it["approvedBy"]) for it in rows if it["agent"]}
    assert calls == {
        (tool, "ok", None, pseudonym(gone.user)) for tool in ("publish", "create_calendar_event")
    }
    assert other in str(kept.history())
    assert {name.removesuffix("-wal") for name in holders_of(site, other)} >= {
        name.removesuffix("-wal") for name in holders
    }

    # They come back to the same thread id, with a file, and are erased again.
    model.add("Hello.")
    gone.other_device().say([document(word)])
    assert len(gone.history()["messages"]) == 2
    assert [it["id"] for it in gone.request("GET", "/v1/threads").json()["threads"]] == [gone.thread]
    assert gone.request("DELETE", "/v1/me").status_code == 204
    assert not holders_of(site, word) | holders_of(site, gone.user)


@pytest.mark.thorough("cluster")
def test_an_erasure_outlasts_a_failing_hook_and_a_kill_and_lifts_no_limit(site, model, open_chat):
    gone, admin, word = Chat(site, "probe"), administrator(site), f"gone{new_id()}"
    path = f"/v1/admin/users/{gone.user}"
    leave_traces(gone, model, word)
    account = admin.request("PATCH", path, json={"suspended": True, "tokensPerDay": 5}).json()
    assert gone.request("DELETE", "/v1/me").status_code == 403
    assert gone.other_device(user=new_id()).request("DELETE", path).status_code == 403
    broken = site.probe_folder / f"{gone.user}.broken"
    broken.touch()

    with ThreadPoolExecutor(1) as pool:
        # Under `dev` the kill takes this request too.
        pool.submit(admin.request, "DELETE", path, timeout=3)
        until(
            lambda: run_sql(site, "SELECT 1 FROM accounts WHERE erasing_waits_for LIKE '%office (failures%'")
        )
        for service in site.loops:
            service.kill()
    [listed] = json.loads(sureloop("erasures", "list", "--json", env=site.env, cwd=site.folder).stdout)
    assert listed["user"] == gone.user
    broken.unlink()
    site.start()
    until(lambda: not admin.request("GET", path).json()["erasing"], 90, "the erasure to end")

    until(lambda: not holders_of(site, word) | holders_of(site, gone.user))
    after = admin.request("GET", path).json()
    assert (after["suspended"], after["threads"], after["usage"]["inputTokens"]) == (True, 0, 0)
    assert after["usage"]["quota"] == account["usage"]["quota"]
    assert after["usage"]["quota"]["usedToday"] > 0


def test_an_erased_approver_leaves_other_users_threads(site, model, open_chat):
    customer, manager = open_chat("clerk"), Chat(site, "clerk", scope="refunds:approve")
    ids = []
    for amount in (500, 600):
        model.add(Call("pay_back", {"amount": amount}), "It is waiting.")
        ids.append(json.loads(customer.say("Refund me.").results[0])["pending"]["id"])

    def decide(user, id_, **edit):
        return user.request("POST", f"/v1/approvals/{id_}", json={"approved": True, **edit}).status_code

    def wait_until_told(text):
        until(lambda: (it := customer.history())["status"] == "completed" and text in str(it["messages"]))

    model.add("First paid.")
    assert decide(manager, ids[0]) == 200
    wait_until_told("First paid.")
    # A refused edit leaves them in the thread's state, while the call goes on waiting.
    assert decide(manager, ids[1], editedArgs={"amount": 20_000}) == 422
    customer.request(
        "POST", f"/v1/threads/{customer.thread}/fork", json={"threadId": new_id()}
    ).raise_for_status()

    assert manager.request("DELETE", "/v1/me").status_code == 204
    # The tool's own record of who approved is its team's, and lies outside these stores.
    assert not holders_of(site, manager.user)
    model.add("Second paid.")
    assert decide(other := manager.other_device(user=new_id()), ids[1]) == 200
    wait_until_told("Second paid.")
    rows = audit_of(administrator(site), customer.user)
    assert {it["arguments"]["amount"]: it["approvedBy"] for it in rows} == {
        500: pseudonym(manager.user),
        600: other.user,
    }


def exported(chat, folder, path="/v1/me/export"):
    """Each member's text, by its name."""
    answer, archive = chat.request("GET", path).raise_for_status(), folder / f"{new_id()}.zip"
    archive.write_bytes(answer.content)
    subprocess.run(["unzip", "-tq", archive], check=True)
    with zipfile.ZipFile(archive) as opened:
        return {name: opened.read(name).decode(errors="replace") for name in opened.namelist()}


def test_an_export_holds_all_that_its_user_may_see(site, model, open_chat, tmp_path):
    chat, word = open_chat(claims={"tier": "SECRET-TIER"}), f"mine{new_id()}"
    leave_traces(chat, model, word)
    upload(open_chat(), "NOT-THEIRS")
    odd = upload(chat, "odd", name="C:..%2F 报告*?.txt")["id"]
    edited = chat.other_device(thread=new_id())
    model.add(Call("echo", {"text": "LARGE ", "times": 10_000}), "First answer.", "Second answer.")
    edited.say("../../first words")
    edited.messages = [edited.messages[0] | {"content": "second words"}]
    edited.say()
    edited.request("PATCH", f"/v1/threads/{edited.thread}", json={"archived": True, "title": "../../a\\b"})
    model.add("Your card is 1234567812345678.")
    chat.other_device(agent="careful", thread=new_id()).say("Which card?")
    assert "SECRET-TIER" in str(model.requests[-1].messages)

    members = exported(chat, tmp_path)
    data = {name: json.loads(text) for name, text in members.items() if name.endswith(".json")}
    assert data["export.json"]["missing"] == []
    assert data["profile.json"]["name"] == data["feedback.json"][0]["comment"] == word
    assert data["tools/calendar.json"][0]["title"] == data["schedules.json"][0]["message"] == word
    assert (
        sum(day["inputTokens"] for day in data["usage.json"])
        == chat.request("GET", "/v1/me/usage").json()["inputTokens"]
    )
    for name in ("approvals.json", "audit.json"):
        assert {"text": word} in [row["arguments"] for row in data[name]]
    threads = {it["id"]: it for name, it in data.items() if name.startswith("threads/")}
    assert len(threads) == 5
    assert [members[path] for path in threads[chat.thread]["messages"][0]["metadata"]["files"]] == [word * 3]
    first, _, result, *rest = threads[edited.thread]["messages"]
    assert [it["content"] for it in (first, *rest)] == [
        "../../first words",
        "First answer.",
        "second words",
        "Second answer.",
    ]
    assert members[result["metadata"]["wholeContent"][0]] == "LARGE " * 10_000
    assert members[f"files/{odd}-C-.-2F-报告-.txt"] == "oddoddodd"
    assert not [name for name in members if ".." in name or "\\" in name or name.count("/") > 1]
    everything = "".join(members.values())
    assert "Your card is [card]." in everything
    assert not [it for it in ("1234567812345678", "SECRET-TIER", "NOT-THEIRS") if it in everything]

    path = f"/v1/admin/users/{chat.user}/export"
    assert exported(administrator(site), tmp_path, path).keys() == members.keys()
    assert word not in str(exported(administrator(site, org_id="abroad"), tmp_path, path))
    assert chat.request("GET", path).status_code == 403


def test_a_thread_goes_on_without_a_file_that_was_deleted(site, model, chat, tmp_path):
    word, before = f"kept{new_id()}", objects_of(site)
    model.add("Seen.", "It has gone.")
    chat.say([inline(samples.photo("JPEG")), document(word), document(word)])
    photo, one, twin = chat.history()["messages"][0]["metadata"]["files"]
    assert chat.other_device(user=new_id()).request("DELETE", f"/v1/files/{photo['id']}").status_code == 404
    for file in (photo, one):
        assert [chat.request("DELETE", f"/v1/files/{file['id']}").status_code for _ in range(2)] == [204, 404]
        assert HTTP.get(file["url"]).status_code == 404
    assert chat.request("DELETE", "/v1/files/nonsense").json()["code"] == "file_not_found"
    assert len(objects_of(site).keys() - before.keys()) == 1

    assert chat.say("And now?").text == "It has gone."
    assert "This image is lost" in str(model.requests[-1].messages)
    copy = chat.other_device(thread=new_id())
    chat.request("POST", f"/v1/threads/{chat.thread}/fork", json={"threadId": copy.thread}).raise_for_status()
    copies = copy.history()["messages"][0]["metadata"]["files"]
    assert [HTTP.get(file["url"]).status_code for file in (*copies, twin)] == [404, 404, 200, 200]
    missing = json.loads(exported(chat, tmp_path)["export.json"])["missing"]
    assert {it["file"] for it in missing} == {photo["id"], one["id"]}
