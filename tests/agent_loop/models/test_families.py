"""The core's own prompts, sent by the real adapters to a stand-in that refuses what each provider does."""

import json
import re
from itertools import pairwise

import pytest

from sureloop.protocol.values import ToolSpec
from sureloop.testing import Call, HttpError, Reply, Thought
from sureloop_agent_loop.effects.streamed_reply import StreamedReply
from sureloop_agent_loop.models.port import Finished, ModelRequest
from sureloop_platform.thread import entries as e
from tests.agent_loop.core.table import NUMBER, Table
from tests.agent_loop.models.schemas import EITHER, SLOPPY
from tests.agent_loop.models.stand_in import KEY

# One for each way of writing a history.
FAMILIES = [
    "openai/gpt-4o",
    "openai/gpt-5.6",
    "anthropic/claude-sonnet-5",
    "anthropic/claude-haiku-4-5",
    "gemini/gemini-flash-latest",
    "deepseek/deepseek-v4-pro",
    "mistral/mistral-large-latest",
    "groq/openai/gpt-oss-120b",
    "moonshot/kimi-k2.5",
    "dashscope/qwen3.5-plus",
    "openrouter/google/gemini-3-pro-preview",
    "openrouter/anthropic/claude-sonnet-4.5",
    "openai/gemini-3-flash-preview",
]
MODELS = [
    *FAMILIES,
    *("openai/gpt-5", "openai/gpt-5-mini", "openai/gpt-5.4-mini", "openai/o3", "openai/gpt-6-astra"),
    *("openai/gpt-5.1-codex", "openai/gpt-5-pro", "azure/o4-mini", "azure/gpt-5", "azure/gpt-5.6"),
    "azure/responses/my-deployment",
    *("anthropic/claude-opus-4-7", "anthropic/claude-sonnet-5-5", "gemini/gemini-2.5-flash"),
    *("openai/deepseek-v4-flash", "openai/mistral-small-latest", "openai/kimi-k2.5", "openai/qwen-plus"),
    *("openrouter/openai/gpt-5.4-mini", "xai/grok-4", "zai/glm-4.7", "hosted_vllm/any"),
]
SCHEMAS = {"look": NUMBER, "search": SLOPPY, "either": {"oneOf": EITHER}, "bare": {"type": "object"}}
TOOLS = {"shop": tuple(ToolSpec(name=n, parameters=s, effect="read") for n, s in SCHEMAS.items())}
TWO_CALLS = Reply(Thought("Two things."), "Looking.", Call("look", {"n": 1}), Call("look", {"n": 2}))
ANSWER = Reply(Thought("Enough."), "Done.")


class Thread(Table):
    """Takes each attempt that the core starts to the scripted server."""

    def __init__(self, adapter, server, agent=None, **model):
        super().__init__(model=model, **agent or {})
        self.change(toolsets=TOOLS)
        self.adapter, self.server = adapter, server
        self.say()

    async def step(self, reply):
        attempt, prompt = self.state.turn.attempt, self.prompt()
        parameters = self.agent.model.chain[self.state.turn.retry.model_index].all_parameters
        url = self.server.url_for(attempt.model)
        request = ModelRequest(
            attempt.model,
            prompt.messages,
            prompt.tools,
            parameters,
            url,
            KEY,
            output_schema=prompt.output_schema,
        )
        streamed = StreamedReply(attempt, lambda _: None)
        streamed.begin(prompt)
        self.server.add(reply)
        async for chunk in self.adapter.stream(request):
            if isinstance(chunk, Finished):
                entries = self.take(streamed.answer(chunk, prompt))
            else:
                streamed.add(chunk)
        for sent in (entry for entry in entries if isinstance(entry, e.CallSent)):
            self.answer(sent.call_id, "a result " * 20)
        return self.server.requests[-1]

    async def two_turns(self):
        for reply in (TWO_CALLS, Call("look", {"n": 3}), ANSWER):
            await self.step(reply)
        self.say("and again")
        await self.step(TWO_CALLS)
        return await self.step(ANSWER)


@pytest.mark.parametrize("name", MODELS)
async def test_two_turns_with_sampling_set_and_sloppy_schemas_are_accepted_at_once(direct, scripted, name):
    thread = Thread(direct, scripted, name=name, temperature=0.2, top_p=0.9, max_tokens=2000)
    last = await thread.two_turns()
    assert (thread.ending, len(scripted.requests)) == ("completed", 5)
    assert (len(last.tool_names), [m["role"] for m in last.messages].count("tool")) == (4, 5)
    assert "2000" in json.dumps({key: value for key, value in last.body.items() if key != "tools"})


@pytest.mark.parametrize("name", [name for name in MODELS if re.match("openai|openrouter|dashscope", name)])
async def test_so_they_are_through_litellm(litellm, scripted, name):
    thread = Thread(litellm, scripted, name=name, temperature=0.2, max_tokens=2000)
    await thread.two_turns()
    assert (thread.ending, len(scripted.requests)) == ("completed", 5)


@pytest.mark.parametrize("first", FAMILIES)
async def test_any_family_takes_over_from_any_other_in_the_middle_of_a_turn(direct, scripted, first):
    def choice(name):
        thinks = {"thinking": {"type": "enabled", "budget_tokens": 1024}} if "haiku" in name else {}
        return {"name": name, "parameters": thinks}

    for second in FAMILIES:
        thread = Thread(direct, scripted, **choice(first), fallbacks=[choice(second)])
        await thread.step(TWO_CALLS)
        thread.fail("unauthorized")
        await thread.step(TWO_CALLS)
        # Each step tries the first model again.
        last = await thread.step(ANSWER)
        assert [reply.usage.model for reply in thread.of(e.ModelReplied)] == [first, second, first]
        assert [message["role"] for message in last.messages].count("tool") == 4


@pytest.mark.parametrize(
    ("name", "parameters", "sent"),
    [
        ("openai/gpt-4o", {}, {"temperature": 0.2, "max_tokens": 50}),
        ("openai/gpt-5.1", {}, {"temperature": 0.2, "max_completion_tokens": 50}),
        ("openai/gpt-5.1", {"reasoning_effort": "low"}, {"max_completion_tokens": 50}),
        ("openai/gpt-5.6", {"reasoning_effort": "none"}, {"temperature": 0.2, "max_completion_tokens": 50}),
        ("openai/gpt-5.6", {}, {"max_output_tokens": 50}),
        ("anthropic/claude-haiku-4-5", {}, {"temperature": 0.2, "max_tokens": 50}),
        ("anthropic/claude-sonnet-5", {}, {"max_tokens": 50}),
        ("deepseek/deepseek-chat", {}, {"temperature": 0.2, "max_tokens": 50}),
    ],
)
async def test_a_model_still_gets_the_parameters_that_it_takes(direct, scripted, name, parameters, sent):
    thread = Thread(direct, scripted, name=name, temperature=0.2, max_tokens=50, parameters=parameters)
    body = (await thread.step("Hi")).body
    assert {key: value for key, value in body.items() if re.match("temp|max_", key)} == sent


@pytest.mark.parametrize(
    ("name", "tools", "field"),
    [
        ("openai/gpt-4o", ["shop.*"], "response_format"),
        ("openai/gpt-5.6", ["shop.*"], "text"),
        ("anthropic/claude-sonnet-5", [], "output_(?:format|config)"),
        ("gemini/gemini-2.5-flash", [], "generationConfig"),
        ("gemini/gemini-2.5-flash", ["shop.*"], ""),
        ("hosted_vllm/any", [], ""),
    ],
)
async def test_an_output_schema_goes_to_a_provider_that_can_hold_to_it(direct, scripted, name, tools, field):
    schema = {"type": "object", "properties": {"tally": {"type": "integer"}}}
    thread = Thread(direct, scripted, {"output": schema, "tools": tools}, name=name)
    body = (await thread.step('{"tally":1}')).body
    assert re.fullmatch(field, "".join(key for key, value in body.items() if '"tally":' in json.dumps(value)))
    assert thread.of(e.RunEnded)[0].result == '{"tally":1}'


async def test_a_schema_that_is_refused_is_left_to_the_prompt(direct, scripted):
    thread = Thread(direct, scripted, {"output": NUMBER | {"required": ["n"]}}, name="openai/gpt-4o")
    scripted.add(HttpError(400, "Invalid schema for response_format 'answer'"))
    assert "response_format" not in (await thread.step('{"n":1}')).body
    assert scripted.requests[0].body["response_format"]["json_schema"]["strict"]


async def test_sealed_reasoning_goes_from_step_to_step_and_nothing_is_stored(direct, scripted):
    thread = Thread(direct, scripted, name="openai/gpt-5.6")
    await thread.step(TWO_CALLS)
    body = (await thread.step(ANSWER)).body
    kinds = [item.get("type") or item["role"] for item in body["input"]]
    assert kinds[2:] == ["reasoning", "assistant", *["function_call"] * 2, *["function_call_output"] * 2]
    assert (body["store"], thread.of(e.ModelReplied)[0].reasoning) == (False, "Two things.")


@pytest.mark.parametrize("name", ["anthropic/claude-sonnet-5", "openrouter/anthropic/claude-sonnet-4.5"])
async def test_each_of_claudes_requests_reads_the_one_before_it_from_the_cache(direct, scripted, name):
    thread = Thread(direct, scripted, name=name)
    await thread.step(Reply(*(Call("look", {"n": n}) for n in range(25))))
    await thread.two_turns()
    usages = [reply.usage for reply in thread.of(e.ModelReplied)]
    assert not usages[0].cached_input_tokens
    for before, usage in pairwise(usages):
        assert usage.cached_input_tokens == pytest.approx(before.input_tokens, rel=0.25)
        assert usage.cache_write_input_tokens > 0


@pytest.mark.parametrize("name", ["dashscope/qwen3.5-plus", "anthropic/claude-sonnet-5"])
async def test_names_that_a_provider_refuses_are_changed_for_it_alone(direct, scripted, name):
    def call_by_the_names_given(request):
        tool = next(name for name in request.tool_names if name.startswith("search"))
        argument = re.search(r'"(filter[^"]*)": \{', json.dumps(request.body["tools"]))[1]
        assert (tool, argument) != ("search", "filter[status]")
        return Call(tool, {argument: "open"})

    thread = Thread(direct, scripted, name=name)
    await thread.step(call_by_the_names_given)
    await thread.step(ANSWER)
    [call] = thread.of(e.ModelReplied)[0].calls
    assert (call.name, json.loads(call.arguments)) == ("search", {"filter[status]": "open"})
