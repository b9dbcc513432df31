"""The body of a run, from its bytes to the request that a model would be sent because of it."""

import copy
import json
from contextlib import suppress
from functools import cache

from hypothesis import strategies as st

from sureloop.protocol.events import StartRun, UserMessage
from sureloop.protocol.text import parse_json
from sureloop.protocol.values import Caller, FrontendTool
from sureloop_agent_loop.core.inputs import ModelAnswered, Proposal
from sureloop_agent_loop.core.prompt.building import build_prompt
from sureloop_agent_loop.core.prompt.turns import by_turn
from sureloop_agent_loop.models.port import ModelRequest
from sureloop_agent_loop.models.shaping import shaped
from sureloop_agent_loop.models.traits import traits_of
from sureloop_gateway.asr import language_hint
from sureloop_gateway.body import validated
from sureloop_gateway.runs.agent_input import checked_input
from sureloop_gateway.runs.content import read_content
from sureloop_gateway.runs.run_input import RunInput
from sureloop_platform.http.problems import Problem
from sureloop_platform.thread.values import Usage
from tests.agent_loop.core.table import NUMBER, THREAD, Table
from tests.fuzz.damage import byte_damage, node_damage, with_bytes_damaged, with_nodes_damaged

_FILE = "file_" + "0" * 24
_MODELS = ["openai/gpt-4o", "gemini/gemini-2.5-pro", "anthropic/claude-sonnet-4-5", "ollama_chat/qwen3"]
_PARTS = [
    {"type": "text", "text": "会议"},
    {"type": "image", "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"}},
    {"type": "image", "source": {"type": "url", "value": "data:image/png;base64,aGk"}},
    {"type": "document", "source": {"type": "file", "value": _FILE}, "metadata": {"filename": "a.pdf"}},
    {"type": "document", "source": {"type": "url", "value": f"https://[::1]/v1/files/{_FILE}"}},
    {"type": "audio", "source": {"type": "data", "value": "aGk="}, "metadata": {"language": "zh-CN"}},
    {"type": "binary", "mimeType": "audio/wav", "data": "a-_k", "filename": "a"},
]
_FIELDS = [
    {"type": "string", "pattern": "^(?=a)\\w+$", "maxLength": 9, "description": "d", "default": "a"},
    {"type": ["number", "null"], "minimum": 0, "exclusiveMinimum": True, "multipleOf": 0.5},
    {"type": "array", "items": [{"const": 1}], "uniqueItems": True},
    {"anyOf": [{"$ref": "#/$defs/D"}, {"enum": ["a", 1]}]},
    {"oneOf": [{"required": ["a"]}, {"patternProperties": {"a": {"format": "date"}}}]},
    {"enum": ["a", "b"]},
]


@cache
def _waiting(for_what):
    """A thread that waits for an approval, for a frontend's result or for nothing, and its call's id."""
    table = Table(input=NUMBER)
    table.say(caller=Caller(scopes=("*",)), tools=(FrontendTool(name="locate", parameters=NUMBER),))
    table.reply("Done.", *[for_what] if for_what else [])
    return table, table.state.turn.calls[0].id if for_what else "call_" + "0" * 24


@st.composite
def _cases(draw):
    for_what = draw(st.sampled_from(["", "refund", "locate"]))
    call_id = _waiting(for_what)[1]
    body = {"threadId": "t", "runId": "r", "messages": [{"id": "m0", "role": "user", "content": "hello"}]}
    field = st.sampled_from(_FIELDS)
    match draw(st.sampled_from(["content", "tools", "options", "answers"])):
        case "content":
            content = draw(st.lists(st.sampled_from(_PARTS), min_size=1, max_size=3))
            body["messages"].append({"id": "new", "role": "user", "content": content})
        case "tools":
            schema = {"properties": {"a b": draw(field)}, "required": ["a b"], "$defs": {"D": draw(field)}}
            schema |= draw(st.sampled_from([{}, {"anyOf": [{"properties": {"a b": draw(field)}}]}]))
            body["tools"] = [{"name": "ui.show", "description": "d", "parameters": schema}]
            body["messages"] = [{"id": "new", "role": "user", "content": "go"}]
        case "options":
            seen = {"userMessageId": "m0", "tail": {"id": "x", "characters": 5, "calls": 0}}
            options = {"timezone": "asia/shanghai", "locale": "zh_CN", "onDisconnect": "ask", "seen": seen}
            body["forwardedProps"] = options | {"input": {"n": 1}, "ephemeral": False, "replaces": None}
            body |= {"context": [{"description": "d", "value": "v"}], "state": {"k": [1]}}
            body["messages"].append({"id": "new", "role": "user", "content": "go"})
        case "answers":
            payload = {"approved": True, "editedArgs": {"n": 2}, "reason": "r", "review": draw(st.booleans())}
            body["resume"] = [{"interruptId": call_id, "status": "resolved", "payload": payload}]
            body["messages"] += [
                {"id": "a", "role": "assistant", "content": "Done.", "toolCalls": [{"id": call_id}]},
                {"id": "b", "role": "tool", "toolCallId": call_id, "content": "here", "error": None},
            ]
    damage = draw(st.one_of(st.tuples(node_damage, st.just([])), st.tuples(st.just([]), byte_damage)))
    data = json.dumps(with_nodes_damaged(body, damage[0])).encode()
    arguments = draw(st.sampled_from(['{"a b": "a"}', '{"a b": "[1, 1]"}', '{"a b": 1e300}', "{}"]))
    return for_what, with_bytes_damaged(data, damage[1]), draw(st.sampled_from(_MODELS)), arguments


CASES = _cases()


def check(case):
    for_what, data, model, arguments = case
    table = copy.copy(_waiting(for_what)[0])
    table.log = list(table.log)
    try:
        body = parse_json(data)
    except ValueError:
        return False
    try:
        fields = _fields(validated(RunInput, body), table)
    except Problem as refusal:
        assert 400 <= refusal.status < 500  # noqa: PT017
        assert len(refusal.response().body) < 4000  # noqa: PT017
        return False
    event = StartRun(thread=THREAD, run_id="r", agent="agent", accept_by=0, **fields)
    assert StartRun.model_validate_json(event.model_dump_json()) == event
    if event.messages or event.answers:
        table.request(**fields)
    if table.state.turn and (attempt := table.state.turn.attempt):
        entries = sorted(table.log, key=lambda entry: entry.turn)
        prompt = build_prompt(table.state, by_turn(entries), table.agent, table.world.toolsets, None)
        request, _ = shaped(ModelRequest(model, prompt.messages, prompt.tools), traits_of(model))
        json.dumps([request.messages, request.tools], ensure_ascii=False, allow_nan=False).encode()
        calls, tools = (Proposal("ui_show", arguments),), prompt.frontend_tools
        table.take(ModelAnswered(attempt.id, Usage(model=model), "", calls=calls, frontend_tools=tools))
    return True


def _fields(given, table):
    """What the gateway reads as it starts a run, but for storing files."""
    state, stored, messages = table.state, {"m0": 1}, []
    for index, message in given.new_messages(stored):
        text, parts = read_content(message.content, f"messages[{index}].content", hears=True)
        for part in parts:
            language_hint(part.language, "en", part.field)
            with suppress(Problem):
                assert len(part.decoded()) <= len(part.encoded or "")
        messages.append(UserMessage(id=message.id, text=text or "A file."))
    assert all(0 < len(id_) <= 200 for id_ in given.ids_to_look_up)
    given.lacks_messages(state, stored, len(messages))
    given.answers_too_late(state, table.world.now)
    region = given.options.model_dump(include={"timezone", "locale"}, exclude_none=True)
    return {
        "caller": Caller(scopes=("*",), input=checked_input(table.agent, given.forwarded_props), **region),
        "messages": tuple(messages),
        "decisions": given.decisions(state),
        "results": given.frontend_results(state),
        "tools": given.frontend_tools,
        "context": given.app_data(state.shared_keys),
    }
