"""Contract tests of other formats than OpenAI's, as we translate them and as litellm does."""

import json

import pytest

from sureloop.testing import Call, Reply
from sureloop_agent_loop.models.port import Finished, Text
from tests.agent_loop.models.stand_in import (
    KEY,
    TOOLS,
    Client,
    claude_reply,
    event,
    gemini_chunk,
    history_after,
)
from tests.harness.ports import until


@pytest.fixture(params=["direct", "litellm"])
def adapter(request, direct, litellm):
    return direct if request.param == "direct" else litellm


@pytest.fixture
def claude(adapter):
    return Client(adapter, "anthropic/claude-sonnet-4-5")


@pytest.fixture
def gemini(adapter):
    return Client(adapter, "gemini/gemini-3-flash-preview")


CLAUDE_TEXT = ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Five"})


@pytest.mark.parametrize("tools", [TOOLS, []], ids=["tools", "no tools"])
async def test_anthropic_gets_its_signed_thinking_back(claude, stand_in, tools):
    thinking = (
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "Let "},
        {"type": "thinking_delta", "thinking": "me"},
        {"type": "signature_delta", "signature": "c2ln"},
    )
    redacted = {"type": "redacted_thinking", "data": "b64"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {}}
    pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in ('{"a"', ": 1}")]
    nothing = {"type": "input_json_delta", "partial_json": ""}
    stand_in.answer(*claude_reply(thinking, (redacted,), (use, *pieces), (use, nothing), stop="tool_use"))
    parameters = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    outcome = await claude.ask(stand_in, tools=TOOLS, parameters=parameters)
    assert (outcome.calls, outcome.reasoning) == ([("add", '{"a": 1}'), ("add", "{}")], "Let me")
    finished = outcome.finished
    assert (finished.input_tokens, finished.cached_input_tokens, finished.output_tokens) == (14, 4, 7)

    stand_in.answer(*claude_reply(CLAUDE_TEXT))
    outcome = await claude.ask(stand_in, messages=history_after(finished), tools=tools, parameters=parameters)
    assert outcome.text == "Five"
    body = stand_in.bodies[1]
    assert body["messages"][1]["content"] == [
        {"type": "thinking", "thinking": "Let me", "signature": "c2ln"},
        redacted,
        {**use, "id": "ours_0", "input": {"a": 1}},
        {**use, "id": "ours_1"},
    ]
    assert body["tools"], "Anthropic refuses calls in the history unless some tool is defined."
    assert body.get("tool_choice") == (None if tools else {"type": "none"})


@pytest.mark.parametrize(
    ("events", "fault"),
    [
        (claude_reply(CLAUDE_TEXT, stop=None), "cut"),
        (claude_reply(CLAUDE_TEXT, stop="refusal"), "content_refused"),
        ([*claude_reply(stop=None), {"type": "error", "error": {"message": "Overloaded"}}], "cut"),
    ],
)
async def test_anthropics_failed_replies_are_faults(claude, stand_in, events, fault):
    stand_in.answer(*events)
    assert (await claude.ask(stand_in)).fault == fault


async def test_anthropics_pings_are_not_progress(claude, stand_in):
    stand_in.answer(*claude_reply(stop=None), forever=event({"type": "ping"}))
    assert (await claude.ask(stand_in, silence_seconds=0.3)).fault == "stalled"


@pytest.mark.parametrize("tools", [TOOLS, []], ids=["tools", "no tools"])
async def test_gemini_gets_its_thought_signature_back(gemini, stand_in, tools):
    first, second = ({"functionCall": {"name": "add", "args": {"a": n}}} for n in (1, 2))
    usage = {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3, "totalTokenCount": 14}
    stand_in.answer(
        gemini_chunk({"text": "Hm", "thought": True}),
        gemini_chunk({**first, "thoughtSignature": "c2ln"}),
        gemini_chunk(second, finish="STOP", usageMetadata=usage),
    )
    outcome = await gemini.ask(stand_in, tools=TOOLS)
    assert (outcome.calls, outcome.reasoning) == ([("add", '{"a": 1}'), ("add", '{"a": 2}')], "Hm")
    finished = outcome.finished
    assert (finished.input_tokens, finished.output_tokens, finished.reasoning_tokens) == (9, 5, 3)

    stand_in.answer(gemini_chunk({"text": "Five"}, finish="STOP"))
    outcome = await gemini.ask(stand_in, messages=history_after(finished), tools=tools)
    assert (outcome.text, outcome.finished) == ("Five", Finished("stop"))
    calls = [part for part in stand_in.bodies[1]["contents"][1]["parts"] if "text" not in part]
    assert [part.get("thoughtSignature") for part in calls] == ["c2ln", None]


@pytest.mark.parametrize(
    ("events", "fault"),
    [
        ([gemini_chunk({"text": "One"})], "cut"),
        ([gemini_chunk(finish="MALFORMED_FUNCTION_CALL")], "malformed"),
        ([gemini_chunk({"text": "One"}, finish="MALFORMED_FUNCTION_CALL")], "malformed"),
        ([gemini_chunk(finish="SAFETY")], "content_refused"),
        ([gemini_chunk({"text": "One"}, finish="IMAGE_RECITATION")], "content_refused"),
        ([{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}], "content_refused"),
        ([{"error": {"code": 429, "message": "Slow down", "status": "RESOURCE_EXHAUSTED"}}], "rate_limited"),
    ],
)
async def test_geminis_failed_replies_are_faults(gemini, stand_in, events, fault):
    stand_in.answer(*events)
    assert (await gemini.ask(stand_in)).fault == fault


@pytest.mark.parametrize(
    ("status", "message", "fault"),
    [
        (429, "You exceeded your current quota", "rate_limited"),
        (503, "Overloaded", "unreachable"),
        (400, f"API key not valid: {KEY}", "unauthorized"),
        (400, "prompt is too long", "context_length"),
        (400, "Unknown field", "rejected"),
    ],
)
async def test_refusals_are_named_after_one_request(claude, gemini, stand_in, capfd, status, message, fault):
    body = json.dumps({"error": {"code": status, "message": message}}).encode()
    stand_in.answer(body, status=status, content_type="application/json", headers={"Retry-After": "7"})
    for client in (claude, gemini):
        error = (await client.ask(stand_in)).error
        assert (error.fault, error.retry_after) == (fault, 7)
        assert KEY not in str(error)
    assert len(stand_in.bodies) == 2
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("finish", ["MAX_TOKENS", "CONTINUATION"])
async def test_geminis_unfinished_replies_ran_out_of_tokens(gemini, stand_in, finish):
    stand_in.answer(gemini_chunk({"text": "Half a"}, finish=finish))
    assert (await gemini.ask(stand_in)).finished.reason == "length"


async def test_anthropic_is_sent_no_reference_into_older_drafts_definitions(claude, stand_in):
    schema = {"properties": {"a": {"$ref": "#/definitions/A"}}, "definitions": {"A": {"type": "integer"}}}
    stand_in.answer(*claude_reply(CLAUDE_TEXT))
    await claude.ask(
        stand_in, tools=[{"type": "function", "function": {"name": "add", "parameters": schema}}]
    )
    assert stand_in.bodies[0]["tools"][0]["input_schema"]["properties"] == {"a": {"type": "integer"}}


async def test_a_missing_key_is_unauthorized(claude, gemini, stand_in):
    for client in (claude, gemini):
        assert (await client.ask(stand_in, api_key=None)).fault == "unauthorized"
    assert stand_in.bodies == []


async def test_closing_the_generator_closes_the_connection(claude, gemini, stand_in):
    starts = [(claude, claude_reply(CLAUDE_TEXT, stop=None)), (gemini, [gemini_chunk({"text": "Five"})])]
    for client, events in starts:
        stand_in.hung_up = False
        stand_in.answer(*events, forever=b"\n")
        stream = client.stream(stand_in)
        assert await anext(stream) == Text("Five")
        await stream.aclose()
        await until(lambda: stand_in.hung_up)


@pytest.mark.parametrize("name", ["gpt-4o", "deepseek/deepseek-chat", "hosted_vllm/m", "groq/m"])
async def test_other_names_get_true_endings_and_counts(litellm, scripted, name):
    client = Client(litellm, name)
    scripted.add(
        Reply("Hi", Call("add", {"a": 1}), usage=(3, 4)), Reply("Hi", usage=None), Reply("Hi", cut=True)
    )
    outcome = await client.ask(scripted, tools=TOOLS, parameters={"temperature": 0.2})
    assert (outcome.calls, outcome.text, outcome.finished.output_tokens) == ([("add", '{"a": 1}')], "Hi", 4)
    assert scripted.requests[0].body["temperature"] == 0.2
    assert (await client.ask(scripted, messages=history_after(outcome.finished))).finished == Finished("stop")
    assert (await client.ask(scripted)).fault == "cut"


async def test_an_unknown_provider_is_rejected(litellm, scripted):
    assert (await Client(litellm, "no-such-provider/model").ask(scripted)).fault == "rejected"
