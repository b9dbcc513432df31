"""Each family rule, with a request that breaks it and a near one that the real provider accepts."""

import base64
import json
import struct
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from sureloop.testing import Call, Reply, ScriptedModel, Thought
from sureloop.testing._scripted.family_rules import RULES

USER = {"role": "user", "content": "Hi"}
OBJECT = {"type": "object", "properties": {}}
MARK = {"cache_control": {"type": "ephemeral"}}
CLAUDE, GEMINI, RESPONSES = "anthropic/claude-sonnet-5", "gemini/gemini-3-pro", "openai/responses/gpt-5-mini"


@pytest.fixture(scope="module")
def server():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def send(server):
    """Returns the reply's body, or the name of the rule that refused the request."""

    def send(name, **fields):
        provider, _, model = name.partition("/")
        if provider == "anthropic":
            path, body = "/v1/messages", {"model": model, "max_tokens": 99, "messages": [USER]}
        elif provider == "gemini":
            path, body = f"/models/{model}:generateContent", {"contents": [GEMINI_USER]}
        elif model.startswith("responses/"):
            path, body = "/responses", {"model": model.partition("/")[2], "input": [USER], "store": False}
        else:
            path, body = "/chat/completions", {"model": model, "messages": [USER]}
        try:
            with urlopen(server.url_for(name) + path, json.dumps(body | fields).encode()) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                rejection = server.rejections.pop()
                return rejection.partition("(rule ")[2].partition(",")[0] or rejection

    server.respond = lambda _: Reply(Thought("Hm, sums."), Call("add"), Call("add"), usage=(1000, 10))
    yield send
    server.reset()


def tools(schema=OBJECT, name="add", count=1):
    names = [name, *(f"t{n}" for n in range(1, count))]
    return {"tools": [{"type": "function", "function": {"name": n, "parameters": schema}} for n in names]}


def claude_tools(schema):
    return {"tools": [{"name": "add", "input_schema": schema}]}


def gemini_tools(schema=OBJECT, name="add", key="parameters"):
    return {"tools": [{"functionDeclarations": [{"name": name, key: schema}]}]}


def taking(schema, name="a"):
    return {"type": "object", "properties": {name: schema}}


def step(id="abcdefghi", **fields):
    call = {"id": id, "type": "function", "function": {"name": "add", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call], **fields},
        {"role": "tool", "tool_call_id": id, "content": "5"},
    ]


def after(*messages):
    return {"messages": [USER, *messages]}


def saying(*parts):
    return {"messages": [{"role": "user", "content": list(parts)}]}


def text(value, **fields):
    return {"type": "text", "text": value, **fields}


def png(width, height, padding=0):
    return base64.b64encode(
        b"\x89PNG" + bytes(12) + struct.pack(">II", width, height) + bytes(padding)
    ).decode()


def jpeg(width, height):
    return base64.b64encode(
        b"\xff\xd8\xff\xe0\0\4ab\xff\xc0\0\x11\x08" + struct.pack(">HH", height, width)
    ).decode()


def image(data):
    return saying({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}})


def claude_images(data, count=1):
    return saying(
        *[{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}] * count
    )


def claude_step(id="a"):
    return [
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "add", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "5"}]},
    ]


def gemini_step(signature="context_engineering_is_the_way_to_go"):
    return [
        {"role": "model", "parts": [{"functionCall": {"name": "add"}, "thoughtSignature": signature}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "add", "response": {"output": "5"}}}]},
    ]


def responses_step(**fields):
    call = {"type": "function_call", "call_id": "a", "name": "add", "arguments": "{}", **fields}
    return {"input": [USER, call, {"type": "function_call_output", "call_id": "a", "output": "5"}]}


GEMINI_USER = {"role": "user", "parts": [{"text": "Hi"}]}
ANSWER = {"role": "assistant", "content": "Done."}
UNION = {**OBJECT, "anyOf": [OBJECT]}
JSON_MODE = {"response_format": {"type": "json_object"}}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}, "max_tokens": 2000}
WARM = {"temperature": 0.2}
QWEN = "dashscope/qwen3.5-plus"

# A row is a rule, a model, fields that break the rule, and either other fields or another model that pass.
# fmt: off
CASES = [
    ("openai-responses-only", "openai/gpt-5.3-codex", {}, "openai/responses/gpt-5.3-codex"),
    ("openai-responses-only", "openai/o3-pro", {}, "openai/o3"),
    ("openai-max-tokens", "openai/gpt-5-mini", {"max_tokens": 9}, "openai/gpt-4.1"),
    ("openai-max-tokens", "openai/o4-mini", {"max_tokens": 9}, "openrouter/openai/o4-mini"),
    ("openai-sampling", RESPONSES, WARM, {"temperature": 1}),
    ("openai-sampling", "openai/gpt-5.5", WARM, "openai/gpt-5.2"),
    ("openai-sampling", "openai/gpt-5.2", {"top_p": 0.5, "reasoning_effort": "low"}, {"top_p": 0.5}),
    ("openai-always-reasons", "openai/gpt-6-astra", {"reasoning_effort": "none"}, "openai/gpt-5.6"),
    ("openai-stop", "openai/gpt-6-astra", {"stop": ["."]}, "openai/gpt-4.1"),
    ("openai-tools-with-reasoning", "openai/gpt-5.6-sol", tools(), {**tools(), "reasoning_effort": "none"}),
    ("openai-tool-count", "openai/gpt-4.1", tools(count=129), tools(count=128)),
    ("openai-tool-name", "openai/gpt-4.1", tools(name="a.b"), tools(name="a-b")),
    ("openai-call-id", "openai/gpt-4.1", after(*step("a" * 41)), after(*step("a" * 40))),
    ("openai-root-union", "openai/gpt-4.1", tools(UNION), tools(taking(UNION))),
    ("openai-root-properties", "openai/gpt-4.1", tools({"type": "object"}),
     tools(taking({"type": "object"}))),
    ("openai-array-items", "openai/gpt-4.1", tools(taking({"type": "array"})), "openai/llama-4"),
    ("responses-chat-parameter", RESPONSES, {"max_completion_tokens": 99}, {"max_output_tokens": 99}),
    ("responses-part-type", RESPONSES, {"input": saying(text("Hi"))["messages"]},
     {"input": saying(text("Hi", type="input_text"))["messages"]}),
    ("responses-output-tokens", RESPONSES, {"max_output_tokens": 15}, {"max_output_tokens": 16}),
    ("responses-item-id", RESPONSES, responses_step(id="call_a"), responses_step()),
    ("anthropic-max-tokens", CLAUDE, {"max_tokens": None}, {}),
    ("anthropic-call-id", CLAUDE, after(*claude_step("add:0")), after(*claude_step("add-0"))),
    ("anthropic-empty-text", CLAUDE, saying(text("Hi"), text("")), saying(text("Hi"))),
    ("anthropic-root-union", CLAUDE, claude_tools(UNION), claude_tools(taking(UNION))),
    ("anthropic-schema-draft", CLAUDE, claude_tools(taking({"items": [{}]})),
     claude_tools(taking(True, "required"))),
    ("anthropic-property-name", CLAUDE, claude_tools(taking({}, "$top")), claude_tools(taking({}, "a.b"))),
    ("anthropic-image-sides", CLAUDE, claude_images(png(8001, 9)), claude_images(png(8000, 9))),
    ("anthropic-image-sides", CLAUDE, claude_images(jpeg(9, 2001), 21), claude_images(jpeg(9, 2001), 20)),
    ("claude-cache-marks", CLAUDE, saying(*[text("a", **MARK)] * 5), saying(*[text("a", **MARK)] * 4)),
    ("claude-sampling", CLAUDE, WARM, "openrouter/anthropic/claude-sonnet-5"),
    ("claude-sampling", "anthropic/claude-opus-4-7", WARM, "anthropic/claude-sonnet-4-5-20250929"),
    ("claude-two-samplers", "anthropic/claude-haiku-4-5", {**WARM, "top_p": 0.5}, WARM),
    ("claude-thinking-budget", CLAUDE, BUDGET, "anthropic/claude-haiku-4-5"),
    ("claude-always-thinks", "anthropic/claude-sonnet-5-5", {"tool_choice": {"type": "any"}}, CLAUDE),
    ("claude-thinking-missing", "anthropic/claude-haiku-4-5", BUDGET | after(*claude_step()),
     BUDGET | after(*claude_step(), ANSWER, USER)),
    ("gemini-call-first", GEMINI, {"contents": gemini_step()}, {"contents": [GEMINI_USER, *gemini_step()]}),
    ("gemini-tool-name", GEMINI, gemini_tools(name="2fa"), gemini_tools(name="_2fa")),
    ("gemini-schema", GEMINI, gemini_tools(taking({"const": 1})), gemini_tools(taking({}, "const"))),
    ("gemini-schema", GEMINI, gemini_tools(taking({"type": ["string", "null"]})),
     gemini_tools(taking({"type": ["string", "null"]}), key="parametersJsonSchema")),
    ("gemini-required", GEMINI, gemini_tools({**OBJECT, "required": ["a"]}),
     gemini_tools({**taking({}), "required": ["a"]})),
    ("gemini-signature-missing", GEMINI, {"contents": [GEMINI_USER, *gemini_step(None)]},
     "gemini/gemini-2.5-pro"),
    ("gemini-signature-missing", GEMINI, {"contents": [GEMINI_USER, *gemini_step(None), *gemini_step()]},
     {"contents": [GEMINI_USER, *gemini_step(None), GEMINI_USER]}),
    ("gemini-signature-missing", "openai/gemini-3-pro", after(*step()), after(*step(), USER)),
    ("deepseek-reasoning-content", "openai/deepseek-v4-flash", tools() | after(ANSWER, USER),
     after(ANSWER, USER)),
    ("deepseek-reasoning-content", "deepseek/deepseek-v4-pro", tools() | after(*step()),
     tools() | after(*step(reasoning_content=" "))),
    ("deepseek-root-type", "deepseek/deepseek-chat", tools({"properties": {}}), tools()),
    ("deepseek-text-only", "deepseek/deepseek-v4-pro", image(png(99, 99)), "deepseek/deepseek-flash"),
    ("mistral-call-id", "mistral/mistral-small-latest", after(*step("call_abcd")), after(*step())),
    ("mistral-call-id", "openai/devstral-2512", after(*step("abcdefghij")), "openai/gpt-4.1"),
    ("mistral-user-after-tool", "mistral/mistral-small-latest", after(*step(), USER),
     after(*step(), ANSWER, USER)),
    ("mistral-extra-field", "mistral/mistral-small-latest", after(*step(reasoning_content="Hm")),
     "xai/grok-4"),
    ("groq-extra-field", "groq/qwen/qwen3-32b", after(*step(reasoning_content="Hm")),
     after(*step(reasoning="Hm"))),
    ("groq-tool-count", "groq/qwen/qwen3-32b", tools(count=129), "xai/grok-4"),
    ("xai-root-union", "xai/grok-4", tools({"anyOf": [OBJECT, {"type": "null"}]}), tools(UNION)),
    ("kimi-sampling", "moonshot/kimi-k2.6", WARM, {"temperature": 1}),
    ("kimi-reasoning-content", "moonshot/kimi-k3", after(*step()), after(*step(reasoning_content=" "))),
    ("glm-text-only", "zai/glm-4.6", image(png(99, 99)), "zai/glm-4.6v"),
    ("qwen-forced-call", QWEN, tools() | {"tool_choice": "required"}, "dashscope/qwen-plus"),
    ("qwen-always-thinks", "dashscope/qwen3-30b-a3b-thinking-2507", {"enable_thinking": False}, QWEN),
    ("qwen-thinking-streams", "dashscope/qwen3-32b", {}, "openai/qwen3-32b"),
    ("qwen-thinking-json", "dashscope/qwen-plus", {**JSON_MODE, "enable_thinking": True},
     {"enable_thinking": True}),
    ("qwen-json-word", QWEN, JSON_MODE, JSON_MODE | saying(text("As JSON."))),
    ("qwen-search-tool", "openai/qwen3.5-plus", tools(name="search"), tools(name="web_search")),
    ("qwen-repeated-calls", QWEN, after(*(m for id in "abcdef" for m in step(id))),
     after(*(m for id in "abcde" for m in step(id)))),
    ("qwen-text-only", "dashscope/qwen-plus", image(png(99, 99)), "dashscope/qwen3-vl-plus"),
    ("qwen-image-size", QWEN, image(png(99, 99, 8 * 2**20)), image(png(99, 99))),
    ("qwen-image-sides", QWEN, image(png(9, 99)), image(png(10, 99))),
    ("qwen-image-sides", QWEN, image(jpeg(2001, 10)), image(jpeg(2000, 10))),
]
# fmt: on


@pytest.mark.parametrize(("rule", "name", "broken", "near"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_refuses_only_what_breaks_it(send, rule, name, broken, near):
    assert send(name, **broken) == rule
    accepted = send(near, **broken) if isinstance(near, str) else send(name, **near)
    assert isinstance(accepted, dict)


def test_every_rule_has_a_test():
    with open(__file__) as file:
        source = file.read()
    assert [rule.name for rule in RULES if f'"{rule.name}"' not in source] == []


def test_the_plain_address_plays_no_family(server, send):
    body = {"model": "gpt-5-mini", "messages": [USER], "max_tokens": 9}
    with urlopen(f"{server.url}/chat/completions", json.dumps(body).encode()) as response:
        assert response.status == 200


def claude_replay(content):
    ids = [block["id"] for block in content if block["type"] == "tool_use"]
    results = [{"type": "tool_result", "tool_use_id": id, "content": "5"} for id in ids]
    return after({"role": "assistant", "content": content}, {"role": "user", "content": results})


def test_claudes_thinking_must_come_back_unaltered(send):
    thinking, *calls = send(CLAUDE)["content"]
    geminis = send(GEMINI)["candidates"][0]["content"]["parts"][1]["thoughtSignature"]
    assert "content" in send(CLAUDE, **claude_replay([thinking, *calls]), system="A new prompt.")
    for change in ({"thinking": "Hm, sums"}, {"signature": ""}, {"signature": geminis}):
        assert send(CLAUDE, **claude_replay([thinking | change, *calls])) == "claude-signature"


def test_a_newer_claudes_thinking_is_bound_to_what_came_before_it(send):
    name = "anthropic/claude-sonnet-5-6"
    history = claude_replay(send(name, system="At noon.")["content"])
    assert send(name, **history, system=[text("At noon.", **MARK)])["type"] == "message"
    assert send(name, **history, system="At one.") == "claude-thinking-bound"
    lenient = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert send(name, **history, system="At one.", thinking=lenient)["type"] == "message"


def test_gemini_signs_its_first_call_and_takes_no_other_familys_signature(send):
    _, first, second = send(GEMINI)["candidates"][0]["content"]["parts"]
    assert "thoughtSignature" not in second
    placeholder = base64.b64encode(b"skip_thought_signature_validator").decode()
    for signature in (first["thoughtSignature"], placeholder):
        assert "candidates" in send(GEMINI, contents=[GEMINI_USER, *gemini_step(signature)])
    for signature in (first["thoughtSignature"][:-4], send(CLAUDE)["content"][0]["signature"]):
        assert send(GEMINI, contents=[GEMINI_USER, *gemini_step(signature)]) == "gemini-signature"


def test_gemini_takes_a_reply_back_in_the_chunks_that_it_came_in(send):
    parts = [*send(GEMINI)["candidates"][0]["content"]["parts"], {"text": ""}]
    chunks = [{"role": "model", "parts": [part]} for part in parts]
    results = {"role": "user", "parts": gemini_step()[1]["parts"] * 2}
    assert "candidates" in send(GEMINI, contents=[GEMINI_USER, *chunks, results])


def test_openrouters_signature_names_its_call_and_serves_only_its_family(send):
    gemini, claude = "openrouter/google/gemini-3-pro", "openrouter/anthropic/claude-sonnet-5"
    message = send(gemini)["choices"][0]["message"]
    id, details = message["tool_calls"][0]["id"], message["reasoning_details"]
    assert "choices" in send(gemini, **after(*step(id, reasoning_details=details)))
    assert send(gemini, **after(*step("renamed", reasoning_details=details))) == "gemini-signature-missing"
    assert send(claude, **after(*step(id, reasoning_details=details))) == "openrouter-reasoning-details"

    (detail,) = send(claude)["choices"][0]["message"]["reasoning_details"]
    assert "choices" in send(claude, **after(*step(reasoning_details=[detail])))
    pieces = [detail | {"signature": None}, detail | {"text": None}]
    assert send(claude, **after(*step(reasoning_details=pieces))) == "openrouter-reasoning-details"


def test_reasoning_items_must_come_back_whole_and_with_their_calls(send):
    reasoning, call, _ = send(RESPONSES)["output"]
    result = {"type": "function_call_output", "call_id": call["call_id"], "output": "5"}

    def replay(*items):
        return send(RESPONSES, input=[USER, *items])

    assert replay(reasoning, call, result)["status"] == "completed"
    assert replay(call | {"id": None}, result)["status"] == "completed"
    assert replay(call, result) == "responses-reasoning-missing"
    assert replay(reasoning, USER) == "responses-reasoning-alone"
    assert replay(reasoning | {"encrypted_content": None}, call, result) == "responses-not-stored"
    assert replay(reasoning | {"summary": None}, call, result) == "responses-summary"
    for change in ({"encrypted_content": "e30="}, {"id": "rs_1"}):
        assert replay(reasoning | change, call, result) == "responses-encrypted-content"


@pytest.mark.parametrize("name", [CLAUDE, "openrouter/anthropic/claude-sonnet-5"])
def test_claude_caches_only_a_marked_prefix_that_is_unchanged(send, name):
    def cached(*messages):
        usage = send(name, messages=messages)["usage"]
        if details := usage.get("prompt_tokens_details"):
            return details["cached_tokens"], details["cache_write_tokens"]
        read, written = usage["cache_read_input_tokens"], usage["cache_creation_input_tokens"]
        assert read + written + usage["input_tokens"] == 1000
        return read, written

    marked = {"role": "user", "content": [text("Hi", **MARK)]}
    assert cached(USER) == (0, 0)
    assert cached(marked) == (0, 1000)
    assert cached(marked) == (1000, 0)
    assert cached(USER) == (0, 0)
    assert min(cached(USER, ANSWER, marked)) > 0
    assert cached({"role": "user", "content": "Hello"}, ANSWER, marked) == (0, 1000)


@pytest.mark.parametrize(
    ("name", "fields", "reason"),
    [
        (CLAUDE, after(claude_step()[0], USER), "no result"),
        (
            CLAUDE,
            after(claude_step()[0], {"role": "user", "content": [text("Hi"), *claude_step()[1]["content"]]}),
            "no result",
        ),
        (CLAUDE, {"messages": None}, "not in the messages format"),
        (GEMINI, {"contents": [GEMINI_USER, gemini_step()[1]]}, "not an open call"),
        (RESPONSES, {"input": responses_step()["input"][:2]}, "no result"),
        (RESPONSES, tools(), "KeyError"),
    ],
)
def test_the_rules_of_a_conversation_hold_in_every_format(send, name, fields, reason):
    assert reason in send(name, **fields)
