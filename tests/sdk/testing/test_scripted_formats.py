"""The scripted model's wire formats, as read by clients that others wrote."""

import json

import aiohttp
import openai
import pytest

from sureloop.testing import Call, DevServer, Hold, HttpError, Reply, ScriptedModel, Thought
from tests.harness.ports import until

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Hi"}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": SCHEMA}}]
ONE_OF_EACH_FORMAT = [
    "anthropic/claude-sonnet-5",
    "gemini/gemini-3-pro-preview",
    "openai/responses/gpt-5-mini",
    "openai/gpt-4.1",
]
MODELS = [
    *ONE_OF_EACH_FORMAT,
    "azure/gpt-4.1",
    "azure/responses/gpt-5-mini",
    "dashscope/qwen3.5-plus",
    "deepseek/deepseek-v4-flash",
    "groq/openai/gpt-oss-120b",
    "mistral/mistral-small-latest",
    "openrouter/anthropic/claude-sonnet-5",
    "xai/grok-4",
]


@pytest.fixture
async def ask(scripted, litellm):
    """Sends a conversation through litellm, and returns the reply that litellm makes of the answer."""
    # litellm reads its settings once, as it is imported, so it must first be imported with Sureloop's.
    await litellm.warm(["any"])
    from litellm import acompletion, stream_chunk_builder

    async def ask(name, messages, stream=True):
        options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        reply = await acompletion(
            name,
            messages,
            tools=TOOLS,
            api_base=scripted.url_for(name),
            api_key="key",
            max_retries=0,
            **options,
        )
        return stream_chunk_builder([chunk async for chunk in reply]) if stream else reply

    return ask


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", MODELS)
async def test_one_script_serves_every_provider(scripted, ask, name, stream):
    scripted.add(
        Reply(Thought("Two sums."), "Let me ", "add.", Call("add", {"a": 2}), Call("add"), usage=(30, 20)),
        lambda request: f"It is {request.last['content']}.",
    )
    first = await ask(name, [SYSTEM, USER], stream)
    message = first.choices[0].message
    assert message.content == "Let me add."
    assert (message.get("reasoning_content") or message.reasoning) == "Two sums."
    assert [json.loads(call.function.arguments) for call in message.tool_calls] == [{"a": 2}, {}]
    assert first.choices[0].finish_reason == "tool_calls"
    assert (first.usage.prompt_tokens, first.usage.total_tokens) == (30, 50)

    results = [{"role": "tool", "tool_call_id": call.id, "content": "five"} for call in message.tool_calls]
    second = await ask(name, [SYSTEM, USER, message.model_dump(exclude_none=True), *results], stream)
    assert second.choices[0].message.content == "It is five."
    request = scripted.requests[-1]
    assert (request.system, request.last_user_text, request.tool_names) == ("Be brief.", "Hi", ["add"])
    assert [m["role"] for m in request.messages] == ["system", "user", "assistant", "tool", "tool"]
    assert name.endswith(f"/{request.model}")


@pytest.mark.parametrize("name", ONE_OF_EACH_FORMAT)
async def test_an_image_and_a_finish_reason_are_translated(scripted, ask, name):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    content = [{"type": "text", "text": "Hi"}, image]
    scripted.add(Reply("One", finish="length"))
    reply = await ask(name, [{"role": "user", "content": content}])
    assert reply.choices[0].finish_reason == "length"
    assert scripted.requests[0].last["content"] == content


async def test_the_openai_sdk_reads_a_responses_stream_and_sends_its_items_back(scripted):
    scripted.add(Reply(Thought("Hm, sums."), "Let me add.", Call("add", {"a": 2})), "Five.")
    async with openai.AsyncOpenAI(base_url=scripted.url_for("openai/gpt-5-mini"), api_key="key") as client:
        async with client.responses.stream(model="gpt-5-mini", input=[USER], store=False) as stream:
            reply = await stream.get_final_response()
        thought, _, call = reply.output
        assert (thought.summary[0].text, reply.output_text) == ("Hm, sums.", "Let me add.")
        assert call.arguments == '{"a": 2}'
        items = [item.model_dump(exclude_none=True) for item in reply.output]
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "5"}
        reply = await client.responses.create(model="gpt-5-mini", input=[USER, *items, result], store=False)
    assert reply.output_text == "Five."


# For each provider: a path below its base URL, a request, and a word that only the end of a stream has.
RAW = {
    "anthropic": ("/v1/messages", {"messages": [USER], "max_tokens": 9}, "message_stop"),
    "gemini": ("/models/m:streamGenerateContent?alt=sse", {"contents": {"parts": {"text": "Hi"}}}, "STOP"),
    "openai": ("/responses", {"input": "Hi"}, "response.completed"),
    **dict.fromkeys(["mistral", "openrouter", "xai"], ("/chat/completions", {"messages": [USER]}, "[DONE]")),
}


@pytest.fixture
async def post(scripted):
    async with aiohttp.ClientSession() as session:

        async def post(provider):
            path, body, _ = RAW[provider]
            url = scripted.url_for(f"{provider}/m") + path
            return await session.post(url, json={"model": "m", "stream": True, **body})

        yield post


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize("provider", ["anthropic", "gemini", "openai", "mistral"])
async def test_a_hold_pauses_mid_text_and_a_cut_stream_has_no_ending(scripted, post, provider, cut):
    hold = Hold()
    scripted.add(Reply("One ", hold, "two", cut=cut))
    response = await post(provider)
    await response.content.readuntil(b"One ")
    await until(hold.reached.is_set)
    assert b"two" not in response.content.read_nowait()
    hold.release()
    rest = (await response.content.read()).decode()
    assert "two" in rest
    assert (RAW[provider][2] in rest) != cut


async def test_gemini_reports_arguments_that_do_not_parse_as_a_finish_reason(scripted, post):
    scripted.add(Call("add", '{"a": '))
    text = await (await post("gemini")).text()
    assert "MALFORMED_FUNCTION_CALL" in text
    assert "functionCall" not in text


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3s"}


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("anthropic", {"type": "rate_limit_error", "message": "Wait"}),
        ("gemini", {"code": 429, "message": "Wait", "status": "RESOURCE_EXHAUSTED", "details": [RETRY_INFO]}),
        ("openrouter", {"code": 429, "message": "Wait", "metadata": {}}),
        ("xai", "Wait"),
        ("mistral", None),
    ],
)
async def test_an_error_has_its_providers_shape(scripted, post, provider, error):
    scripted.add(HttpError(429, "Wait", headers={"Retry-After": "3"}))
    response = await post(provider)
    body = await response.json()
    assert (response.status, body.get("error")) == (429, error)
    assert error or body["message"] == "Wait"
    assert response.headers.get("Retry-After") == (None if provider == "gemini" else "3")


def test_like_sets_the_model_and_its_address():
    with DevServer(like="anthropic/claude-sonnet-5").model as model:
        assert model.env["SURELOOP_MODEL"] == "anthropic/claude-sonnet-5"
        assert model.env["SURELOOP_MODEL_BASE_URL"] == model.url == model.url_for("anthropic/other")


@pytest.mark.parametrize(
    ("name", "reason"), [("gpt-5", "with its provider"), ("bedrock/nova", "wire format")]
)
def test_a_model_that_cannot_be_played_is_refused(name, reason):
    with pytest.raises(ValueError, match=reason):
        ScriptedModel(like=name)
