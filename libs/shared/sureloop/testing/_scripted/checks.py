"""The tests of a request that are too long for a row of the rules. Each is truthy if its rule is broken."""

import base64
import json
import re
import struct
from collections.abc import Iterator
from itertools import groupby, islice, pairwise

from sureloop.testing._request import Json, text_of
from sureloop.testing._scripted import gemini, responses
from sureloop.testing._scripted.incoming import Incoming, objects_in, parts_of


def sets(request: Incoming, *paths: str) -> bool:
    return any(request.get(path) is not None for path in paths)


def sets_sampling(request: Incoming) -> bool:
    return any(request.get(name) not in (None, 1) for name in ("temperature", "top_p"))


def effort(request: Incoming) -> object:
    return request.get("reasoning.effort") or request.get("reasoning_effort")


def forces_a_call(request: Incoming) -> bool:
    choice = request.get("tool_choice.type") or request.get("tool_choice")
    return choice not in (None, "auto", "none")


def replies(request: Incoming) -> list[Json]:
    return [message for message in request.body["messages"] if message["role"] == "assistant"]


def unknown_message_keys(request: Incoming, *known: str) -> set[str]:
    usual = {"role", "content", "name", "tool_calls", "tool_call_id", *known}
    return {key for message in request.body["messages"] for key in message} - usual


def role_pairs(request: Incoming) -> list[tuple[str, str]]:
    return list(pairwise(message["role"] for message in request.chat["messages"]))


def has_name_unlike(request: Incoming, pattern: str) -> bool:
    return any(not re.fullmatch(pattern, tool["name"]) for tool in request.tools)


def roots(request: Incoming) -> list[Json]:
    return [tool["parameters"] for tool in request.tools if tool.get("parameters")]


def has_root_union(request: Incoming) -> bool:
    return any(root.keys() & {"anyOf", "oneOf", "allOf"} for root in roots(request))


def has_scalar_branch(request: Incoming) -> bool:
    branches = [
        branch for root in roots(request) for key in ("anyOf", "oneOf") for branch in root.get(key, ())
    ]
    return any("$ref" not in branch and branch.get("type") != "object" for branch in branches)


def schemas(value: object) -> Iterator[Json]:
    """Every schema in a schema or a list of them. The names of properties are not taken for keywords."""
    if isinstance(value, list):
        for item in value:
            yield from schemas(item)
    elif isinstance(value, dict):
        yield value
        for key in ("properties", "$defs", "definitions"):
            yield from schemas(list((value.get(key) or {}).values()))
        for key in ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"):
            yield from schemas(value.get(key))


def lacks_items(schema: Json) -> bool:
    return schema.get("type") in ("array", "ARRAY") and "items" not in schema


def is_an_older_draft(schema: Json) -> bool:
    flags = (schema.get(key) for key in ("required", "exclusiveMinimum", "exclusiveMaximum"))
    return isinstance(schema.get("items"), list) or any(isinstance(flag, bool) for flag in flags)


def gemini_schemas(request: Incoming) -> Iterator[Json]:
    """Those in `parameters`, which takes a subset of JSON Schema. `parametersJsonSchema` takes it all."""
    return schemas([tool.get("parameters") for tool in gemini.declarations(request.body)])


def is_beyond_gemini(schema: Json) -> bool:
    kind = schema.get("type", "object")
    if isinstance(kind, list) or "const" in schema or lacks_items(schema):
        return True
    return bool(schema.get("properties")) and kind.lower() != "object"


def requires_the_undefined(schema: Json) -> bool:
    return not set(schema.get("required") or ()) <= set(schema.get("properties") or ())


def call_opens_the_turn(request: Incoming) -> bool:
    """The first call comes before any user's message."""
    firsts = (m for m in request.chat["messages"] if m["role"] == "user" or m.get("tool_calls"))
    return any(message.get("tool_calls") for message in islice(firsts, 1))


def has_chat_parts(request: Incoming) -> bool:
    for item in responses.items(request.body):
        if item["type"] == "message" and isinstance(item["content"], list):
            wanted = ("output_text", "refusal") if item["role"] == "assistant" else ("input_",)
            if not all(part["type"].startswith(wanted) for part in item["content"]):
                return True
    return False


def has_call_id_as_item_id(request: Incoming) -> bool:
    calls = (item for item in responses.items(request.body) if item["type"] == "function_call")
    return any(not (call.get("id") or "fc").startswith("fc") for call in calls)


def count_cache_marks(request: Incoming) -> int:
    return sum(bool(part.get("cache_control")) for part in objects_in(request.body))


def content_blocks(request: Incoming) -> list[Json]:
    return [block for message in request.body["messages"] for block in parts_of(message.get("content"))]


def json_is_never_mentioned(request: Incoming) -> bool:
    wanted = request.get("response_format.type") == "json_object"
    return wanted and not any("json" in text_of(message).lower() for message in request.chat["messages"])


def longest_run_of_a_call(request: Incoming) -> int:
    messages = request.chat["messages"]
    steps = [[c["function"] for c in m.get("tool_calls") or ()] for m in messages if m["role"] != "tool"]
    runs = groupby(steps, key=lambda calls: json.dumps(calls, sort_keys=True))
    return max((len(list(run)) for calls, run in runs if calls != "[]"), default=0)


def image_urls(request: Incoming) -> list[str]:
    parts = objects_in([message["content"] for message in request.chat["messages"]])
    return [part["image_url"]["url"] for part in parts if part.get("type") == "image_url"]


def image_sides(request: Incoming) -> Iterator[list[int]]:
    """The shorter and the longer side of each inline PNG or JPEG."""
    for url in image_urls(request):
        data = base64.b64decode(url.partition(";base64,")[2])
        if data.startswith(b"\x89PNG") and len(data) >= 24:
            yield sorted(struct.unpack_from(">II", data, 16))
        elif data.startswith(b"\xff\xd8"):
            # Each segment gives its own length, and those marked C0 to C2 give the picture's size.
            at = 2
            while at + 9 <= len(data) and data[at + 1] not in (0xC0, 0xC1, 0xC2):
                at += 2 + int.from_bytes(data[at + 2 : at + 4])
            if at + 9 <= len(data):
                yield sorted(struct.unpack_from(">HH", data, at + 5))


def has_image_too_large_for_claude(request: Incoming) -> bool:
    limit = 2000 if len(image_urls(request)) > 20 else 8000
    return any(long > limit for _, long in image_sides(request))
