"""What both adapters send and read, on each route that they share."""

import copy
import json

import pytest

from sureloop.testing import Call, Hold, Reply, Thought
from sureloop_agent_loop.models.port import Finished, Text
from tests.agent_loop.models.stand_in import DONE, DROP, KEY, TOOLS, USER, chunk, event, history_after
from tests.harness.ports import until


async def test_a_reply_is_reasoning_text_and_an_ending(client, scripted):
    scripted.add(Reply(Thought("Let me see"), "Two and three", usage=(11, 7)))
    outcome = await client.ask(scripted)
    assert (outcome.reasoning, outcome.text) == ("Let me see", "Two and three")
    assert outcome.finished == Finished("stop", input_tokens=11, output_tokens=7)
    (request,) = scripted.requests
    assert (request.model, request.messages) == ("maker/model", [USER])
    assert request.headers["Authorization"] == f"Bearer {KEY}"


async def test_counts_are_never_invented(client, scripted):
    scripted.add(Reply("Too long", finish="length", usage=None))
    assert (await client.ask(scripted)).finished == Finished("length")


async def test_reasoning_and_cached_tokens_are_counted(client, stand_in):
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 5,
        "prompt_tokens_details": {"cached_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": 3},
    }
    stand_in.answer(chunk(reasoning="Hm"), chunk("stop"), chunk(usage=usage), DONE)
    outcome = await client.ask(stand_in)
    assert (outcome.reasoning, outcome.finished) == ("Hm", Finished("stop", (), {}, 9, 5, 3, 0))


@pytest.mark.parametrize("text", ["", "<tool_call>{}</tool_call>", "a\0b \ud800 会议\u2028x", "again " * 300])
async def test_text_is_neither_cleaned_nor_judged(client, scripted, text):
    scripted.add(text)
    outcome = await client.ask(scripted)
    assert (outcome.text, outcome.calls) == (text, [])


async def test_unclean_text_can_be_sent(client, scripted):
    scripted.add("Fine")
    outcome = await client.ask(scripted, messages=[{"role": "user", "content": "a\0b \ud800"}])
    assert outcome.error is None
    assert scripted.requests[0].last_user_text.startswith("a\0b ")


async def test_calls_arrive_as_written_whatever_their_ids(client, scripted):
    arguments = ['{"a": 1}', '{"a": "\0\ud800"}', "", '{"a": 2, "b": 30']
    calls = [Call("add", text, id) for text, id in zip(arguments, ["same", "same", "", ""], strict=True)]
    scripted.add(Reply("Before ", *calls, "after"))
    outcome = await client.ask(scripted, tools=TOOLS)
    assert (outcome.text, outcome.calls) == ("Before after", [("add", text) for text in arguments])


async def test_calls_may_lack_an_index_and_carry_objects(client, stand_in):
    calls = [{"function": {"name": "add", "arguments": {"a": n}}} for n in (1, 2)]
    stand_in.answer(*(chunk(tool_calls=[call]) for call in calls), chunk("stop"), DONE)
    assert (await client.ask(stand_in)).calls == [("add", '{"a": 1}'), ("add", '{"a": 2}')]


async def test_provider_fields_go_back_unchanged(client, scripted):
    details = [{"type": "reasoning.encrypted", "data": "b64", "id": "r1", "index": 0}]
    signature = {"google": {"thought_signature": "c2ln"}}
    call = Call("add", {"a": 1}, fields={"extra_content": signature})
    scripted.add(Reply(Thought("Let me see"), call, fields={"reasoning_details": details}), "Five")
    messages = history_after((await client.ask(scripted, tools=TOOLS)).finished)
    before = copy.deepcopy(messages)
    assert (await client.ask(scripted, messages=messages, tools=TOOLS)).text == "Five"
    sent = scripted.requests[1].messages[1]
    assert (sent["reasoning_content"], sent["reasoning_details"]) == ("Let me see", details)
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert messages == before


async def test_streamed_reasoning_details_are_joined(client, stand_in):
    block = {"type": "reasoning.text", "index": 0}
    pieces = [{"text": "Let "}, {"text": "me"}, {"signature": "s"}, {"text": "Next"}]
    stand_in.answer(
        *(chunk(reasoning_details=[block | piece]) for piece in pieces),
        chunk("tool_calls", tool_calls=[{"index": 0, "function": {"name": "add"}}]),
    )
    assert (await client.ask(stand_in)).finished.provider_fields == {
        "reasoning_details": [block | {"text": "Let me", "signature": "s"}, block | {"text": "Next"}]
    }


async def test_parameters_reach_the_provider(client, scripted):
    plain = {"temperature": 0.2, "max_tokens": 9, "enable_thinking": False, "reasoning_effort": "low"}
    parameters = {**plain, "extra_body": {"top_k": 3}, "extra_headers": {"X-Team": "a"}, "stream": False}
    scripted.add("Fine")
    assert (await client.ask(scripted, parameters=parameters)).text == "Fine"
    (request,) = scripted.requests
    assert request.body.items() >= {**plain, "top_k": 3, "stream": True}.items()
    assert not {"extra_body", "extra_headers"} & set(request.body)
    assert request.headers["X-Team"] == "a"


async def test_only_dashscope_is_asked_for_parallel_calls_and_only_with_tools(client, scripted):
    scripted.respond = lambda _: "Fine"
    await client.ask(scripted, tools=TOOLS)
    await client.ask(scripted, tools=TOOLS, parameters={"parallel_tool_calls": False})
    await client.ask(scripted, parameters={"tool_choice": "auto"})
    usual, declined, toolless = (request.body for request in scripted.requests)
    assert usual["tools"] == TOOLS
    assert usual.get("parallel_tool_calls", False) == client.name.startswith("dashscope/")
    assert declined["parallel_tool_calls"] is False
    assert not {"tools", "tool_choice", "parallel_tool_calls"} & set(toolless)


async def test_the_providers_own_variables_are_used(client, scripted, monkeypatch):
    prefix = client.name.split("/")[0].upper()
    monkeypatch.setenv(f"{prefix}_API_BASE", scripted.url)
    monkeypatch.setenv(f"{prefix}_API_KEY", "from-the-environment")
    scripted.add("Fine")
    assert (await client.ask(scripted, api_key=None)).text == "Fine"
    assert scripted.requests[0].headers["Authorization"] == "Bearer from-the-environment"


async def test_a_server_of_ones_own_needs_no_key(client, scripted):
    scripted.add("Fine")
    assert (await client.ask(scripted, api_key=None)).text == "Fine"


async def test_an_unstreamed_answer_is_read(client, stand_in):
    call = {"id": "", "function": {"name": "add", "arguments": ""}}
    choice = {"message": {"content": "Hi", "tool_calls": [call, call]}, "finish_reason": "tool_calls"}
    stand_in.answer(
        b"\n", json.dumps({"choices": [choice]}, indent=1).encode(), content_type="application/json"
    )
    outcome = await client.ask(stand_in)
    assert (outcome.text, outcome.calls) == ("Hi", [("add", ""), ("add", "")])


async def test_a_very_long_line_is_read(client, stand_in):
    stand_in.answer(event(chunk("stop", content="会" * 1_000_000)).replace(b"\n", b"\r\n"), DONE)
    assert (await client.ask(stand_in)).text == "会" * 1_000_000


async def test_a_finished_reply_survives_losing_its_usage(client, stand_in):
    stand_in.answer(chunk("stop", content="Hi"), b'data: {"usa')
    assert (await client.ask(stand_in)).finished == Finished("stop")


async def test_a_dropped_connection_cuts_the_reply(client, stand_in):
    stand_in.answer(chunk(content="Hi"), DROP)
    assert (await client.ask(stand_in)).fault == "cut"
    assert len(stand_in.bodies) == 1


async def test_closing_the_generator_closes_the_connection(client, scripted):
    scripted.add(Reply("One ", Hold(), "two"))
    stream = client.stream(scripted)
    assert await anext(stream) == Text("One ")
    await stream.aclose()
    await until(lambda: scripted.requests[0].abandoned)
