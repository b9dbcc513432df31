"""Providers that misbehave."""

import json

import pytest

from sureloop.testing import Call, Hold, HttpError, Reply, Thought

FAULTS = {
    "malformed": lambda: Reply(native_finish="MALFORMED_FUNCTION_CALL"),
    "empty": lambda: Reply(),
    "cut": lambda: Reply(Thought("Hm."), "Half an", cut=True),
    "unreachable": lambda: HttpError(503),
    "call_as_text": lambda: Reply(
        "<tool", '_call>{"name": "add", "arguments": {"a": 1, "b": 2}}</tool_call>'
    ),
}


def faults_of(chat):
    steps = chat.get("timeline")["runs"][-1]["steps"]
    return [step["reason"] for step in steps if step.get("guard") == "provider"]


@pytest.mark.parametrize("fault", FAULTS)
def test_after_a_fault_the_client_ends_with_only_the_good_answer(site, model, chat, fault):
    model.add(FAULTS[fault](), Reply(Thought("Right."), "The good answer."))
    run = chat.say("hello")
    assert [message["content"] for message in chat.messages] == ["hello", "Right.", "The good answer."]
    assert "<tool" not in run.text
    assert (faults_of(chat), site.effects(chat.user)) == ([fault], [])
    chat.assert_in_step()


@pytest.mark.parametrize("fault", ["malformed", "call_as_text"])
def test_a_fault_that_persists_is_retried_twice_and_is_never_an_empty_success(model, chat, fault):
    model.respond = lambda _: FAULTS[fault]()
    run = chat.say("hello")
    assert (run.outcome, faults_of(chat)) == ("model_failed", [fault] * 3)
    assert run.text == run.events[-1]["message"]


def test_the_fallback_comes_after_the_retries(model, open_chat):
    chat = open_chat("backed_up")
    model.add(
        HttpError(500),
        HttpError(429, headers={"Retry-After": "0"}),
        Reply("Stal", Hold()),
        "From the second.",
    )
    chat.say("hello")
    assert [request.model for request in model.requests] == ["first"] * 3 + ["second"]
    assert [request.body.get("temperature") for request in model.requests] == [0.2] * 3 + [None]
    assert faults_of(chat) == ["unreachable", "rate_limited", "stalled"]
    assert chat.messages[-1]["content"] == "From the second."
    chat.assert_in_step()


def test_a_401_is_not_retried_and_its_text_stays_private(model, chat):
    model.add(HttpError(401, "Incorrect API key provided: sk-12345"))
    run = chat.say("hello")
    assert (run.outcome, len(model.requests)) == ("model_failed", 1)
    assert "answered 401" in json.dumps(chat.get("timeline"))
    assert "sk-12345" not in json.dumps([run.events, chat.history(), chat.get("timeline")])


def test_a_window_smaller_than_configured_is_learnt(model, chat):
    def size(request):
        return len(json.dumps(request.body))

    model.respond = lambda _: "Noted."
    for n in range(6):
        chat.say(f"note {n}: " + "words " * 1000)
    too_long = HttpError(
        400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded"
    )
    model.reset()
    model.respond = lambda request: too_long if size(request) > 16_000 else "It fits."

    assert chat.say("and now?").text == "It fits."
    sizes = [size(request) for request in model.requests]
    assert len(sizes) > 1
    assert sizes == sorted(set(sizes), reverse=True)
    assert chat.say("and again?").text == "It fits."
    assert len(model.requests) == len(sizes) + 1


def test_a_message_too_long_for_the_model_is_shortened_until_it_fits(model, chat):
    too_long = HttpError(
        400, "This model's maximum context length is 4096 tokens.", "context_length_exceeded"
    )
    model.respond = lambda request: too_long if len(json.dumps(request.body)) > 16_000 else "It fits."
    run = chat.say("words " * 5000)
    assert (run.text, "call read_result" in model.requests[-1].last["content"]) == ("It fits.", True)
    assert chat.say("short, then").text == "It fits."


@pytest.mark.parametrize("source", ["user", "tool"])
def test_a_turn_that_moderation_refuses_leaves_later_prompts(model, chat, source):
    refusal = HttpError(400, "Input data may contain inappropriate content.", "data_inspection_failed")
    model.respond = lambda request: refusal if "FORBIDDEN" in json.dumps(request.body) else "Fine."
    chat.say("my name is Ada")
    if source == "tool":
        model.add(Call("echo", {"text": "FORBIDDEN"}))
    assert chat.say("FORBIDDEN" if source == "user" else "look it up").outcome == "content_refused"
    assert chat.say("something else").text == "Fine."
    assert [m["content"] for m in model.requests[-1].messages[1:]] == [
        "my name is Ada",
        "Fine.",
        "something else",
    ]


def test_moderation_that_objects_to_an_earlier_answer_does_not_break_the_thread(model, chat):
    refusal = HttpError(400, "Input data may contain inappropriate content.", "data_inspection_failed")
    model.add("FORBIDDEN, said the model.")
    model.respond = lambda request: refusal if "FORBIDDEN" in json.dumps(request.body) else "Fine."
    chat.say("hello")
    assert chat.say("go on").outcome == "content_refused"
    assert chat.say("please").text == "Fine."
