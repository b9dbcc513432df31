"""What a chat product has beside sending a message."""

import json

from sureloop.testing import Call, Hold, HttpError, Reply
from tests.harness.client import Run, approve, new_id
from tests.harness.sites import HTTP
from tests.harness.stores import holders_of, log_of, objects_of, run_sql
from tests.harness.waiting import until
from tests.storage.images import samples
from tests.system.runs.parts import inline, words

LOCATE = [{"name": "locate", "description": "Where the user is."}]


def on_thread(chat, method, path="", **options):
    return chat.request(method, f"/v1/threads/{chat.thread}{path}", **options)


def listed(chat, **query):
    return [it["id"] for it in chat.request("GET", "/v1/threads", params=query).json()["threads"]]


def said_to(model):
    return [message["content"] for message in model.requests[-1].messages[1:]]


def test_a_write_asks_once_the_client_has_left_unless_one_attaches_again(site, model, chat):
    for returns in (False, True):
        model.add(Reply("Saving", hold := Hold(), Call("save", {"text": str(returns)})))
        run = chat.start("save", stop_after=3, forwardedProps={"onDisconnect": "ask"}).closed()
        until(lambda: chat.guards()[-1:] == [("disconnect", "left")])
        if returns:
            model.add("Saved.")
            rest = chat.attach(run.ids[-1], gateway=1)
            until(lambda: chat.guards()[-1:] == [("disconnect", "attached")])
        hold.release()
        page = chat.wait_for_status("completed" if returns else "waiting")
        assert [it["metadata"]["why"] for it in page["interrupts"]] == ([] if returns else ["client_left"])
    assert (rest.closed().outcome, site.effects(chat.user)) == ("success", ["save True"])
    chat.assert_in_step()


def test_a_client_that_lacks_messages_catches_up_and_one_that_does_not_gets_no_snapshot(model, chat):
    model.respond = lambda _: "Yes, indeed."
    chat.say("one")
    assert not chat.say("two").of("MESSAGES_SNAPSHOT")
    for fall_behind in (
        lambda: chat.other_device().say("from my phone"),
        lambda: chat.messages[-1].update(content="Yes"),
        lambda: chat.messages.pop(0),
    ):
        fall_behind()
        chat.say("next")
        chat.assert_in_step()
    model.add(Reply("Slow", hold := Hold(), " answer."))
    chat.other_device().start("from my phone").wait_for_text("Slow")
    queued = chat.start("queued").wait_for("RUN_STARTED")
    hold.release()
    queued.finish()
    chat.assert_in_step()


def test_an_edit_replaces_its_message_in_history_pages_and_prompts(site, model, chat):
    model.add("One.", Call("save", {"text": "A1"}), "Two.")
    model.respond = lambda _: "Yes."
    for text in ("one", "two", *(f"more {n}" for n in range(26))):
        chat.say(text)
    chat.messages[2:] = [chat.messages[2] | {"content": "second"}]
    chat.say()
    assert said_to(model)[:2] == ["one", "One."]
    assert 'save {"text":"A1"}' in said_to(model)[2]
    stale = chat.other_device(with_history=True)
    stale.messages[2:] = [stale.messages[2] | {"content": "two"}]
    stale.say()
    assert [message["content"] for message in stale.messages][2:] == ["second", "Yes."]
    chat.messages[2:] = [{"id": new_id(), "role": "user", "content": "third"}]
    chat.say(forwardedProps={"replaces": chat.history()["messages"][2]["id"]})
    chat.assert_in_step()
    pages, cursor = [], ""
    while cursor is not None:
        page = chat.history(params={"limit": 1, "cursor": cursor})
        pages, cursor = [page["messages"][0]["content"], *pages], page["nextCursor"]
    assert (pages, site.effects(chat.user)) == (["one", "One.", "third", "Yes."], ["save A1"])
    assert "more 25" in log_of(chat)
    refused = chat.other_device().start("x", forwardedProps={"replaces": "nonesuch"}).problem()
    assert refused["field"] == "forwardedProps.replaces"


def test_a_new_answer_takes_the_place_of_the_old_one(site, model, chat):
    model.add("First.", "Second.", Call("save"), "Third.", "Fourth.")
    chat.say("hello")
    chat.say()
    chat.say("save")
    chat.messages.pop()
    chat.say()
    chat.assert_in_step()
    assert [m["content"] for m in chat.messages] == ["hello", "Second.", "save", "", "saved", "Fourth."]
    assert site.effects(chat.user) == ["save"]


def test_a_frontends_call_comes_before_a_question_of_the_same_reply(model, chat):
    model.add(Reply(Call("pay", {"cents": 1}), Call("locate")), "Done.")
    [call_id] = chat.say("go", tools=LOCATE).events[-1]["outcome"]["pendingToolCallIds"]
    chat.messages.append({"id": new_id(), "role": "tool", "toolCallId": call_id, "content": "7"})
    [question] = chat.say(tools=LOCATE).interrupts
    assert chat.resume(approve(question), tools=LOCATE).text == "Done."


def test_an_edited_call_is_shown_again_before_it_runs_if_the_person_wants_that(site, model, chat):
    model.add(Call("tip", {"cents": 200}), "Tipped.")
    [first] = chat.say("tip").interrupts
    [second] = chat.resume(approve(first, editedArgs={"cents": 300}, review=True)).interrupts
    assert (second["message"], site.effects(chat.user)) == ("Tip 300 cents?", [])
    chat.resume(approve(second))
    assert site.effects(chat.user) == ["tip 300"]


def test_threads_are_renamed_archived_rated_and_found_and_all_of_that_is_erased(site, model, chat):
    secret, other = f"zq{new_id()}", chat.other_device(thread="other")
    model.add("Hello.", Reply("Sl", hold := Hold(), "ow."))
    other.say("预订会议室")
    running = chat.start(f"about {secret}a").wait_for_text("Sl")
    changed = on_thread(chat, "PATCH", json={"title": f" My\n{secret}b "}, gateway=1).json()
    assert (changed["title"], changed["status"]) == (f"My {secret}b", "running")
    assert listed(chat, status="running") == listed(chat, q=f"{secret}a {secret}b") == [chat.thread]
    hold.release()
    assert running.finish().text == "Slow."
    assert (listed(chat, q="会议"), listed(chat, agent="plain")) == (["other"], [])

    on_thread(chat, "PATCH", json={"archived": True})
    assert (listed(chat), listed(chat, archived=True, q="slow")) == (["other"], [chat.thread])
    assert on_thread(chat, "GET").json()["title"] == changed["title"]

    said, answer = (f"/messages/{message['id']}/feedback" for message in chat.history()["messages"])
    for given in ({"rating": "down", "comment": f"{secret}c"}, {"rating": None}, {"rating": "up"}):
        on_thread(chat, "PUT", answer, json=given).raise_for_status()
        assert chat.history()["messages"][1]["metadata"].get("feedback") == (given["rating"] and given)
    assert chat.get("timeline")["runs"][0]["steps"][-1]["rating"] == "up"
    stranger = chat.other_device(user=new_id())
    refusals = [
        on_thread(chat, "PUT", said, json={"rating": "up"}),
        on_thread(chat, "PATCH", json={"title": " "}),
        on_thread(chat, "PUT", "/messages/nonesuch/feedback", json={"rating": "up"}),
        on_thread(stranger, "PUT", answer, json={"rating": "up"}),
        on_thread(stranger, "PATCH", json={"title": "Mine"}),
        on_thread(stranger, "POST", "/fork", json={"threadId": "mine"}),
    ]
    assert [response.status_code for response in refusals] == [422, 422, 404, 404, 404, 404]
    assert listed(stranger, q="会议") == []

    assert holders_of(site, secret)
    assert on_thread(chat, "DELETE").status_code == 204
    assert not holders_of(site, secret)
    model.add("New.")
    chat.other_device().say("anew")
    assert (on_thread(chat, "GET").json()["title"], listed(chat, q=secret)) == ("anew", [])


def test_a_fork_has_its_own_files_and_knows_of_the_effects_that_it_leaves_behind(site, model, chat):
    before = objects_of(site)
    model.add(Call("echo", {"text": "long ", "times": 9000}), "Seen.", Call("pay", {"cents": 7}))
    chat.say([words("look"), inline(samples.photo("JPEG"))])
    whole = chat.history()["messages"]
    [question] = chat.say("pay").interrupts
    unfinished = {"threadId": "copy", "messageId": chat.messages[-1]["id"]}
    assert on_thread(chat, "POST", "/fork", json=unfinished).json()["code"] == "busy"
    model.add("Paid.")
    chat.resume(approve(question))

    wanted = {"threadId": "copy", "messageId": whole[0]["id"]}
    made = on_thread(chat, "POST", "/fork", json=wanted, gateway=1)
    assert (made.status_code, made.json()["title"]) == (201, "look")
    assert on_thread(chat, "POST", "/fork", json=wanted).json()["code"] == "thread_exists"
    assert on_thread(chat, "DELETE").status_code == 204
    model.add("Anew.")
    chat.other_device().say("anew")

    copy = chat.other_device(thread="copy")
    run_sql(site, "UPDATE threads SET state = '' WHERE user_id = :user", user=chat.user)
    messages = copy.history()["messages"]
    assert [message["id"] for message in messages] == [message["id"] for message in whole]
    assert messages[2]["content"] == "long " * 9000
    part = HTTP.get(messages[0]["content"][1]["source"]["value"], headers={"Range": "bytes=0-1"})
    assert (part.status_code, part.content) == (206, b"\xff\xd8")
    model.add(Call("pay", {"cents": 7}))
    assert copy.say("go on").interrupts[0]["metadata"]["why"] == "repeat"
    assert 'pay {"cents":7}' in said_to(model)[-1]
    assert "image_url" in json.dumps(said_to(model))
    assert on_thread(copy, "DELETE").status_code == 204
    assert (objects_of(site).keys() <= before.keys(), site.effects(chat.user)) == (True, ["pay 7"])


def test_shared_state_reaches_tools_and_every_client_and_its_echo_is_not_outside_content(site, model, chat):
    model.add(Call("add_to_cart", {"item": "green tea"}), Call("add_to_cart", {"item": "jam"}), "Added.")
    states = [event["snapshot"] for event in chat.say("add").of("STATE_SNAPSHOT")]
    assert states == [{"cart": ["green tea"]}, {"cart": ["green tea", "jam"]}]
    assert (
        chat.history()["state"] == chat.other_device().attach().finish().of("STATE_SNAPSHOT")[-1]["snapshot"]
    )
    model.add(Call("save"), "Saved.", Call("add_to_cart", {"item": "bun"}), "Added.")
    assert chat.say("save", state=states[0]).of("STATE_SNAPSHOT")[0]["snapshot"] == states[-1]
    assert site.effects(chat.user) == ["save"]
    forging = chat.say("add", state={"cart": ["FORGED"]})
    assert [it["snapshot"]["cart"][-2:] for it in forging.of("STATE_SNAPSHOT")] == [
        ["green tea", "jam"],
        ["jam", "bun"],
    ]


def test_a_throwaway_run_sees_the_conversation_has_no_server_tool_and_leaves_no_thread(site, model, chat):
    model.add("Hello, Ada.", Call("save"), Call("locate"), "From your own copy.")
    chat.say("I am Ada")
    history, secret = chat.history(), new_id()
    aside = chat.other_device().say(f"suggest {secret}", tools=LOCATE, forwardedProps={"ephemeral": True})
    assert (aside.events[0]["threadId"], aside.error_codes) == (chat.thread, ["unknown_tool"])
    assert [tool["function"]["name"] for tool in model.requests[-1].body["tools"]] == ["locate"]
    assert "assistant: Hello, Ada." in said_to(model)[0]
    chat.other_device(with_history=True, thread="unstored").say("suggest", forwardedProps={"ephemeral": True})
    assert "user: I am Ada" in said_to(model)[0]
    assert (chat.history(), listed(chat), listed(chat, q="suggest")) == (history, [chat.thread], [])

    assert on_thread(chat, "DELETE").status_code == 204
    assert not holders_of(site, secret)
    model.add("Anew.")
    chat.other_device().say("anew")

    # As if the other one's minute had passed.
    ours = "user_id = :user AND thread_id LIKE 'throwaway/%'"
    for state in run_sql(site, f"SELECT state FROM threads WHERE {ours}", user=chat.user):
        older = json.dumps(json.loads(state) | {"over_at": 1})
        run_sql(site, "UPDATE threads SET due_at = 0, state = :new WHERE state = :old", new=older, old=state)
    until(lambda: not run_sql(site, f"SELECT key FROM threads WHERE {ours}", user=chat.user))


def test_a_users_other_devices_hear_of_each_change(model, chat):
    def watch(who, headers=None):
        run = Run("GET", who._url("/v1/me/events", 1), [], headers=who._headers(headers), stop_after=4)
        until(lambda: run.comments)
        return run

    ours, theirs = watch(chat), watch(chat.other_device(user=new_id()))
    model.add("Hello.", "Again.")
    chat.say("hello")
    on_thread(chat, "PATCH", json={"title": "Greeting"})
    on_thread(chat, "DELETE")
    assert [event["status"] for event in ours.closed().events] == [
        "running",
        "completed",
        "completed",
        "deleted",
    ]
    assert ours.events[0] == {"type": "thread.changed", "threadId": chat.thread, "status": "running"}
    chat.other_device().say("again")
    missed = watch(chat, {"Last-Event-ID": ours.ids[-1]})
    assert ([event["status"] for event in missed.events], theirs.events) == (["completed"], [])


def test_the_timeline_has_the_cause_of_a_failure(model, chat):
    model.add(Call("refuse"), HttpError(400, "Your quota is used up"))
    run = chat.say("go")
    assert "quota" not in run.events[-1]["message"]
    messages = [step["message"] for step in chat.get("timeline")["runs"][0]["steps"] if "message" in step]
    assert messages[0] == "There is no such order."
    assert "400" in messages[1]
    assert "quota is used up" in messages[1]
