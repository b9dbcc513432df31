import asyncio
import json
import re
import resource
import subprocess
import sys

import aiohttp
import pytest

from sureloop.testing import Call, Hold, HttpError, Reply, ScriptedModel, Thought
from tests.harness import ROOT
from tests.harness.ports import until

USER = {"role": "user", "content": "Hi"}
SYSTEM = {"role": "system", "content": "Be brief."}
TOOL = {"type": "function", "function": {"name": "add"}}


def calling(*ids, arguments="{}"):
    calls = [
        {"id": id, "type": "function", "function": {"name": "add", "arguments": arguments}} for id in ids
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(id):
    return {"role": "tool", "tool_call_id": id, "content": "5"}


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
async def post(model):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:

        async def post(**body):
            body = {"model": "m", "messages": [USER], **body}
            return await session.post(f"{model.url}/chat/completions", json=body)

        yield post


async def events(response):
    lines = [line.removeprefix("data: ") for line in (await response.text()).split("\n\n") if line]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


def deltas(chunks):
    return [choice["delta"] for chunk in chunks if chunk != "[DONE]" for choice in chunk["choices"]]


def test_the_manuals_example_runs_in_another_process_without_the_services_libraries():
    manual = (ROOT / "docs/guides/testing.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", manual.partition("## A scripted model")[2], re.DOTALL)
    check = "import sys; assert not {'fastapi', 'litellm'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", example + check], check=True, env={"no_proxy": "127.0.0.1"})


async def test_parts_stream_in_order_then_the_ending_and_usage(model, post):
    call = Call("add", '{"a": 2, "b', id="", fields={"extra_content": 1})
    model.add(
        Reply(Thought("Hm"), "One \0two\ud800", call, native_finish="STOP", fields={"x": 1}, usage=(3, 4))
    )
    chunks = await events(await post(stream=True, stream_options={"include_usage": True}))
    opening = {"id": "", "type": "function", "function": {"name": "add", "arguments": ""}, "extra_content": 1}
    assert deltas(chunks) == [
        {"role": "assistant", "content": "", "x": 1},
        {"reasoning_content": "Hm"},
        {"content": "One "},
        {"content": "\0two\ud800"},
        {"tool_calls": [{"index": 0, **opening}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": '{"a": 2'}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": ', "b'}}]},
        {},
    ]
    ending, usage, done = chunks[-3:]
    assert ending["choices"][0]["finish_reason"] == "tool_calls"
    assert ending["choices"][0]["native_finish_reason"] == "STOP"
    assert usage["usage"] == {"prompt_tokens": 3, "completion_tokens": 4, "total_tokens": 7}
    assert done == "[DONE]"
    assert not model.requests[0].abandoned


async def test_a_cut_reply_has_no_ending(model, post):
    model.add(Reply("One", cut=True))
    chunks = await events(await post(stream=True))
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None, None]


async def test_queued_steps_come_before_respond(model, post):
    model.respond = lambda request: f"{request.model} {request.system} {request.tool_names}"
    model.add(HttpError(429, "Slow down", "busy", {"Retry-After": "3"}))
    refused = await post()
    assert (refused.status, refused.headers["Retry-After"]) == (429, "3")
    assert (await refused.json())["error"]["code"] == "busy"
    answer = await (await post(messages=[SYSTEM, USER], tools=[TOOL])).json()
    assert answer["choices"][0]["message"]["content"] == "m Be brief. ['add']"
    assert answer["usage"]["completion_tokens"] > 0


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"messages": [USER, calling("a", "b"), result("a")]}, "no result"),
        ({"messages": [USER, calling("a"), USER, result("a")]}, "no result"),
        ({"messages": [USER, result("a")]}, "not an open call"),
        ({"messages": [USER, calling("a"), result("a"), result("a")]}, "not an open call"),
        ({"messages": [USER, calling("a"), result("a"), calling("a"), result("a")]}, "repeated call id"),
        ({"messages": [USER, calling(""), result("")]}, "empty id"),
        *[
            ({"messages": [USER, calling("a", arguments=arguments), result("a")]}, "not a JSON object")
            for arguments in ["", "[]", '{"a": 2', '{"a": NaN}', {}]
        ],
        ({"messages": [USER, {"role": "assistant", "content": " "}, USER]}, "empty assistant"),
        ({"messages": [USER, SYSTEM, USER]}, "not first"),
        ({"messages": [USER, {"role": "assistant", "content": "Hi"}]}, "ends with an assistant"),
        ({"messages": []}, "no messages"),
        ({"messages": ["Hi"]}, "chat format"),
        ({"tools": []}, "`tools` is empty"),
        ({"tools": [TOOL, TOOL]}, "is repeated"),
    ],
)
async def test_a_malformed_request_is_rejected_and_takes_no_step(model, post, body, reason):
    model.add("Fine")
    assert (await post(**body)).status == 400
    assert (await post(messages=[USER, calling("a", "b"), result("b"), result("a")])).status == 200
    with pytest.raises(AssertionError, match=reason):
        model.verify()
    model.reset()


@pytest.mark.parametrize(
    ("steps", "reason"),
    [((), "no step"), ((lambda _: 1 / 0,), "ZeroDivision"), ((lambda _: None,), "not a step")],
)
async def test_a_missing_or_broken_step_is_a_rejection(model, post, steps, reason):
    model.add(*steps)
    assert (await post()).status == 400
    assert reason in model.rejections.pop()


def test_an_unused_step_fails_a_clean_exit_but_hides_no_other_error():
    with pytest.raises(AssertionError, match="Unused step: 'Hi'"), ScriptedModel("Hi"):
        pass
    with pytest.raises(KeyError), ScriptedModel("Hi"):
        raise KeyError


async def test_hanging_up_abandons_one_request_and_reset_releases_the_others(model, post):
    hold = Hold()
    model.respond = lambda _: Reply("One ", hold, "two")
    leaving, staying = await post(stream=True), await post(stream=True)
    await until(hold.reached.is_set)
    leaving.close()
    await until(lambda: model.requests[0].abandoned)
    assert not model.requests[1].abandoned
    assert not staying.content.is_eof()
    model.reset()
    assert {"content": "two"} in deltas(await events(staying))


async def test_a_large_body_is_read(model, post):
    model.add(lambda request: str(len(request.last_user_text)))
    response = await post(
        messages=[{"role": "user", "content": [{"type": "text", "text": "x" * 20_000_000}]}]
    )
    assert (await response.json())["choices"][0]["message"]["content"] == "20000000"


async def test_a_thousand_streams_are_open_at_once(model, post):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    hold = Hold()
    model.respond = lambda _: Reply(hold, "Done")
    responses = await asyncio.gather(*(post(stream=True) for _ in range(1000)))
    hold.release()
    for response in responses:
        assert (await events(response))[-1] == "[DONE]"
