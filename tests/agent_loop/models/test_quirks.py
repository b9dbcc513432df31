"""One provider's oddity in each test, against a stand-in that sends exact bytes."""

import json
from importlib.util import find_spec

import pytest

from sureloop.testing import Call, HttpError, Reply, Thought
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.models.litellm_table import dollars
from sureloop_platform.agents.spec import ModelChoice
from sureloop_platform.settings import Settings
from sureloop_platform.thread.values import Usage
from tests.agent_loop.models.stand_in import DONE, KEY, TOOLS, USER, Client, chunk

CALL = {"id": "ours", "type": "function", "function": {"name": "add", "arguments": "{}"}}
HISTORY = [
    USER,
    {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning_content": "Hm."},
    {"role": "tool", "tool_call_id": "ours", "content": "5"},
]


@pytest.mark.parametrize(
    ("refusal", "goes"),
    [
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.", '"max_tokens"'),
        ("Unsupported value: 'temperature' does not support 0.2 with this model.", '"temperature"'),
        ("`temperature` and `top_p` cannot both be specified.", '"top_p"'),
        ("Unrecognized request argument supplied: stream_options", '"stream_options"'),
        ("property 'reasoning_content' is unsupported", '"reasoning_content"'),
        ("To use tools, use /v1/responses.", '"messages"'),
    ],
)
async def test_a_refusal_that_says_what_to_change_costs_one_request_once(direct, scripted, refusal, goes):
    client = Client(direct, "openai/my-deployment")
    scripted.add(HttpError(400, refusal), "First", "Second")
    for text in ("First", "Second"):
        parameters = {"temperature": 0.2, "top_p": 0.9, "max_tokens": 50}
        assert (await client.ask(scripted, messages=HISTORY, parameters=parameters)).text == text
    assert [goes in json.dumps(request.body) for request in scripted.requests] == [True, False, False]


@pytest.mark.parametrize("name", ["openai/o3", "openai/o3-pro"])
async def test_a_model_that_may_not_stream_answers_whole(direct, scripted, name):
    refusal = HttpError(400, "Your organization must be verified to stream this model.")
    scripted.add(refusal, Reply(Thought("Hm."), "Adding.", Call("add", {"a": 1}), usage=(3, 4)))
    outcome = await Client(direct, name).ask(scripted, tools=TOOLS, base_url=scripted.url_for(name))
    assert (outcome.calls, outcome.text, outcome.finished.input_tokens) == (
        [("add", '{"a": 1}')],
        "Adding.",
        3,
    )
    assert [request.body["stream"] for request in scripted.requests] == [True, False]


async def test_a_refusal_that_is_repeated_is_a_fault(direct, scripted):
    scripted.add(*[HttpError(400, "Use 'max_completion_tokens' instead.")] * 2)
    assert (await Client(direct, "openai/m").ask(scripted)).fault == "rejected"


@pytest.mark.parametrize("refusal", ["Corrupted thought signature.", "Thought signature is not valid."])
async def test_a_void_signature_costs_only_that_requests_reasoning(direct, scripted, refusal):
    scripted.add(HttpError(400, refusal), "First", "Second")
    for _ in range(2):
        await Client(direct, "openai/m").ask(scripted, messages=HISTORY)
    assert ["Hm." in json.dumps(request.body) for request in scripted.requests] == [True, False, True]


@pytest.mark.parametrize("size", [1, 3, 100])
@pytest.mark.parametrize(
    ("sent", "reasoning", "text"),
    [
        ("\n<think>a < b</think>\n\nFive </think>", "a < b", "Five </think>"),
        ("<think>never closed </thi", "never closed </thi", ""),
        ("Write <think> like so", "", "Write <think> like so"),
        ("<thi", "", "<thi"),
    ],
)
async def test_only_leading_think_tags_hold_reasoning(direct, stand_in, size, sent, reasoning, text):
    pieces = [chunk(content=sent[start : start + size]) for start in range(0, len(sent), size)]
    stand_in.answer(*pieces, chunk("stop"), DONE)
    outcome = await Client(direct, "openai/m").ask(stand_in)
    assert (outcome.reasoning, outcome.text) == (reasoning, text)


async def test_mistrals_reasoning_is_a_part_of_its_content(direct, stand_in):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    stand_in.answer(chunk(content=[thinking]), chunk("stop", content=[{"type": "text", "text": "Five"}]))
    outcome = await Client(direct, "openai/magistral-small").ask(stand_in)
    assert (outcome.reasoning, outcome.text) == ("Hm.", "Five")


COUNTS = {"prompt_tokens": 10, "completion_tokens": 2}


@pytest.mark.parametrize(
    ("name", "last", "counted"),
    [
        ("groq/m", chunk("stop") | {"x_groq": {"usage": COUNTS}}, (10, 2, None)),
        ("openai/grok-4", chunk("stop", COUNTS | {"total_tokens": 40}), (10, 30, None)),
        ("deepseek/m", chunk("stop", COUNTS | {"prompt_cache_hit_tokens": 8}), (10, 2, 8)),
        ("openai/snowflake", chunk(None, COUNTS), (10, 2, None)),
    ],
)
async def test_usage_is_found_wherever_it_is(direct, stand_in, name, last, counted):
    stand_in.answer(chunk(content="Five"), last, DONE)
    finished = (await Client(direct, name).ask(stand_in)).finished
    assert (finished.input_tokens, finished.output_tokens, finished.cached_input_tokens) == counted


async def test_coheres_events_are_read(direct, stand_in):
    def said(kind, index=0, **message):
        return {"type": kind, "index": index, "delta": {"message": message}}

    ending = {"finish_reason": "TOOL_CALL", "usage": {"tokens": {"input_tokens": 9, "output_tokens": 4}}}
    stand_in.answer(
        said("content-delta", content={"thinking": "Hm. "}),
        said("tool-plan-delta", tool_plan="Add."),
        said("content-delta", content={"text": "Wait."}),
        said("tool-call-start", tool_calls={"id": "x", "function": {"name": "add", "arguments": ""}}),
        said("tool-call-delta", tool_calls={"function": {"arguments": '{"a": 1}'}}),
        said("tool-call-start", 1, tool_calls={"id": "y", "function": {"name": "add", "arguments": "{}"}}),
        {"type": "message-end", "delta": ending},
    )
    outcome = await Client(direct, "cohere_chat/command-a-03-2025").ask(stand_in, tools=TOOLS)
    assert outcome.calls == [("add", '{"a": 1}'), ("add", "{}")]
    assert (outcome.reasoning, outcome.text, outcome.finished.input_tokens) == ("Hm. Add.", "Wait.", 9)


@pytest.mark.parametrize(
    ("name", "event", "fault"),
    [
        ("openai/gpt-5-pro", {"type": "error", "error": {"code": "insufficient_quota"}}, "unauthorized"),
        ("openai/gpt-5-pro", {"type": "response.failed", "response": {}}, "cut"),
        ("openai/gpt-5-pro", {"type": "response.output_text.delta", "delta": "Fi"}, "cut"),
        ("groq/m", {"error": {"code": "tool_use_failed", "message": "Failed."}}, "malformed"),
    ],
)
async def test_a_failure_inside_a_stream_is_named(direct, stand_in, name, event, fault):
    stand_in.answer(event)
    assert (await Client(direct, name).ask(stand_in)).fault == fault


@pytest.mark.parametrize(
    ("status", "error", "fault", "wait"),
    [
        (429, {"message": "Quota.", "details": [{"retryDelay": "34.5s"}]}, "rate_limited", 34.5),
        (429, {"message": "Please try again in 1m2.5s."}, "rate_limited", 62.5),
        (400, {"message": "Input Tokens Exceeded: too many."}, "context_length", None),
        (400, {"type": "too_many_prompt_tokens"}, "context_length", None),
        (400, {"message": "Incorrect API key provided."}, "unauthorized", None),
        (400, {"code": "tool_use_failed"}, "malformed", None),
        (429, {"message": "Request too large for m on tokens per min (TPM)."}, "context_length", None),
        (429, {"code": "insufficient_quota", "message": "Allocated quota exceeded."}, "rate_limited", None),
        (400, {"message": "Your credit balance is too low."}, "unauthorized", None),
    ],
)
async def test_a_refusal_is_named_by_its_words(direct, stand_in, status, error, fault, wait):
    stand_in.answer(json.dumps({"error": error}).encode(), status=status, content_type="application/json")
    error = (await Client(direct, "openai/m").ask(stand_in)).error
    assert (error.fault, error.retry_after) == (fault, wait)


async def test_ollama_is_called_where_it_has_tools_with_a_window_that_we_know(direct, stand_in):
    message = {"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}]}
    reply = {"model": "mine", "message": message | {"content": ""}, "done": True, "done_reason": "stop"}
    stand_in.answer(json.dumps(reply).encode() + b"\n", content_type="application/x-ndjson")
    outcome = await Client(direct, "ollama/mine").ask(stand_in, tools=TOOLS)
    assert outcome.calls == [("add", '{"a": 1}')]
    assert stand_in.paths == ["/api/chat"]
    assert direct.context_tokens("ollama/mine", {}) < stand_in.bodies[0]["options"]["num_ctx"]


async def test_azures_o4_mini_streams(direct, scripted):
    scripted.add("Five")
    await Client(direct, "azure/o4-mini").ask(scripted, base_url=scripted.url_for("azure/o4-mini"))
    assert scripted.requests[0].body["stream"] is True


def test_what_litellm_needs_for_vertex_is_installed():
    assert find_spec("google.auth")


@pytest.mark.parametrize("key_named", [False, True])
@pytest.mark.parametrize("name", ["openai/m", "anthropic/claude-sonnet-5", "gemini/m", "deepseek/m"])
async def test_an_agents_own_address_gets_only_the_key_that_it_names(
    direct, scripted, monkeypatch, name, key_named
):
    monkeypatch.setenv(f"{name.partition('/')[0].upper()}_API_KEY", "the-providers-key")
    monkeypatch.setenv("OWN_KEY", KEY)
    choice = ModelChoice(base_url=scripted.url_for(name), api_key_env="OWN_KEY" if key_named else None)
    providers = Providers(direct, Settings(model=name, model_api_key="the-settings-key"))
    request = providers.request(name, choice, [USER], 60)
    scripted.add("Hi")
    assert [item async for item in direct.stream(request)]
    headers = str(dict(scripted.requests[0].headers))
    assert (KEY in headers, "the-providers-key" in headers, "the-settings" in headers) == (
        key_named,
        False,
        False,
    )


def test_a_prompt_never_exceeds_what_the_model_is_known_to_take(direct):
    assert 4000 < direct.context_tokens("openai/gpt-4", {}) < 8192
    assert direct.context_tokens("openai/unknown", {}) is None


def test_reading_the_cache_costs_less_and_writing_it_more():
    def cost(**cached):
        return dollars(Usage(model="openrouter/anthropic/claude-sonnet-4.5", input_tokens=1000, **cached))

    assert cost(cached_input_tokens=900) < cost() < cost(cache_write_input_tokens=900)
