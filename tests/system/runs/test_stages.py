import json

from sureloop.testing import Call, Reply, Thought
from tests.harness.client import approve


def steps(run):
    return [event["stepName"] for event in run.of("STEP_STARTED")]


def test_small_talk_costs_one_model_call(model, open_chat):
    model.add("Hello to you too.")
    run = open_chat("relay").say("hello")
    assert (run.text, steps(run), len(model.requests)) == ("Hello to you too.", ["intent"], 1)


def test_each_stage_has_its_own_model_instructions_and_tools_and_only_the_last_is_shown(model, open_chat):
    chat = open_chat("relay")
    model.add(
        Reply(Thought("HIDDEN thought"), "Sure. **HAND", "OFF:** HIDDEN brief", usage=(10, 1)),
        Reply("HIDDEN aside", Call("add", {"a": 1, "b": 2}), usage=(20, 2)),
        Reply("HIDDEN notes", usage=(30, 3)),
        Reply("It is 3.", usage=(40, 4)),
        "You are welcome.",
    )
    run = chat.say("add 1 and 2")
    assert (run.text, run.results) == ("It is 3.", ["3"])
    assert "HIDDEN" not in json.dumps([run.events, chat.history()])
    assert steps(run) == ["intent", "execution", "organization"]
    spent = [event["metadata"]["usage"][0] for event in run.of("STEP_FINISHED")]
    assert [(usage["model"], usage["totalTokens"]) for usage in spent] == [
        ("small", 11),
        ("main", 55),
        ("main", 44),
    ]
    chat.assert_in_step()

    intent, execution, _, organization = model.requests
    settings = [(r.model, r.body.get("temperature"), r.tool_names) for r in (intent, execution, organization)]
    assert settings == [("small", None, []), ("main", 0.5, ["add", "ping"]), ("main", 0, [])]
    assert all("A runner in a relay" in request.system for request in model.requests)
    assert "Work out what is wanted." in intent.system
    assert "Work out what is wanted." not in execution.system
    assert "Do what the brief asks." in execution.system
    assert "A list of results." in execution.system
    assert "HIDDEN brief" in json.dumps(execution.messages)
    assert "HIDDEN notes" in json.dumps(organization.messages)

    chat.say("thanks")
    assert "HIDDEN" not in json.dumps(model.requests[-1].messages)


def test_intent_can_call_no_tool(site, model, open_chat):
    chat = open_chat("relay")
    model.add(Call("add", {"a": 1, "b": 2}), "I cannot.")
    run = chat.say("add", tools=[{"name": "locate", "description": "", "parameters": {}}])
    assert (run.error_codes, model.requests[0].tool_names) == (["not_allowed"], [])
    assert (site.effects(chat.user), chat.guards()) == ([], [("stage", "not_allowed")])


def test_the_bundled_staged_agent_books_a_meeting_across_an_approval(model, open_chat):
    chat = open_chat("staged")
    book = Call("create_calendar_event", {"title": "Lunch", "start_at": "tomorrow at noon"})
    model.add("HANDOFF: book lunch tomorrow at noon", book, "Lunch was created.", "Lunch is booked.")
    asking = chat.say("book lunch tomorrow at noon")
    acting = chat.resume(approve(asking.interrupts[0]))
    assert (steps(asking), steps(acting)) == (["intent", "execution"], ["execution", "organization"])
    assert asking.text + acting.text == "Lunch is booked."
    chat.assert_in_step()
