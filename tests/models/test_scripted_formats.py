"""The scripted model's wire formats, as read by clients that others wrote."""

import json

import pytest

from sureloop.testing import Call, Reply, Thought

SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Hi"}
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "add", "description": "Adds.", "parameters": SCHEMA}}]
ONE_OF_EACH_FORMAT = [
    "anthropic/claude-sonnet-5",
    "gemini/gemini-3-pro-preview",
    "openai/responses/gpt-5-mini",
    "deepseek/deepseek-v4-flash",
]
MODELS = [
    *ONE_OF_EACH_FORMAT,
    "azure/gpt-4.1",
    "azure/responses/gpt-5-mini",
    "dashscope/qwen3.5-plus",
    "groq/openai/gpt-oss-120b",
    "mistral/mistral-small-latest",
    "openai/gpt-4.1",
    "openrouter/anthropic/claude-sonnet-5",
    "xai/grok-4",
]


@pytest.fixture
async def ask(scripted, monkeypatch):
    """Sends a conversation through litellm, and returns the reply that litellm makes of the answer."""
    # litellm reads these as it is imported. They keep it from downloading anything, or loading `.env`.
    for name in ("LITELLM_OFFLINE_MODE", "LITELLM_LOCAL_MODEL_COST_MAP"):
        monkeypatch.setenv(name, "True")
    monkeypatch.setenv("LITELLM_MODE", "PRODUCTION")
    import litellm

    async def ask(name, messages, stream=True):
        options = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
        reply = await litellm.acompletion(
            name,
            messages,
            tools=TOOLS,
            api_base=scripted.url_for(name),
            api_key="key",
            max_retries=0,
            **options,
        )
        return litellm.stream_chunk_builder([chunk async for chunk in reply]) if stream else reply

    yield ask
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()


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
