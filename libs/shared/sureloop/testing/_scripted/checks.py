"""The tests of a request that are too long for a row of the rules. Each is truthy if its rule is broken."""

import base64
import json
import struct
from collections.abc import Iterator
from itertools import groupby, pairwise

from sureloop.testing._request import Json, text_of
from sureloop.testing._scripted import gemini, responses
from sureloop.testing._scripted.incoming import CLAUDE, GEMINI_3, Incoming, objects_in, parts_of
from sureloop.testing._scripted.signatures import Family, is_signed


def sets_temperature(request: Incoming) -> bool:
    return request.get("temperature") not in (None, 1)


def forces_a_call(request: Incoming) -> bool:
    choice = request.get("tool_choice.type") or request.get("tool_choice")
    return choice not in (None, "auto", "none")


def replies(request: Incoming) -> list[Json]:
    return [message for message in request.body["messages"] if message["role"] == "assistant"]


def unknown_message_keys(request: Incoming, *known: str) -> set[str]:
    usual = {"role", "content", "name", "tool_calls", "tool_call_id", *known}
    return {key for message in request.body["messages"] for key in message} - usual


def _calling_in_this_turn(request: Incoming) -> list[Json]:
    return [
        message for message in request.chat["messages"][request.turn_start :] if message.get("tool_calls")
    ]


def content_blocks(request: Incoming) -> list[Json]:
    return [block for message in request.body["messages"] for block in parts_of(message.get("content"))]


def has_altered_thinking(request: Incoming) -> bool:
    return any(
        not is_signed(block.get("signature") or block.get("data"), "claude", block.get("thinking", ""))
        for block in content_blocks(request)
        if block["type"] in ("thinking", "redacted_thinking")
    )


def turn_lacks_thinking(request: Incoming) -> bool:
    """Only a turn's first reply must think. With adaptive thinking, none must."""
    if request.get("thinking.type") != "enabled" or not (calling := _calling_in_this_turn(request)):
        return False
    first_id = calling[0]["tool_calls"][0]["id"]
    contents = (parts_of(reply["content"]) for reply in replies(request))
    content = next(blocks for blocks in contents if any(block.get("id") == first_id for block in blocks))
    return content[0]["type"] not in ("thinking", "redacted_thinking")


def _gemini_steps(request: Incoming) -> Iterator[Json]:
    """The first call of each reply since the user's latest message, which are all that Gemini checks."""
    for content in reversed(gemini.listed(request.body["contents"])):
        parts = gemini.listed(content["parts"])
        if content.get("role") == "model":
            yield from [part for part in parts if gemini.field(part, "functionCall")][:1]
        elif not any(gemini.field(part, "functionResponse") for part in parts):
            return


def _compatible_signature(call: Json) -> object:
    return (call.get("extra_content") or {}).get("google", {}).get("thought_signature")


def call_lacks_signature(request: Incoming) -> bool:
    if request.api == "gemini":
        return not all(gemini.field(part, "thoughtSignature") for part in _gemini_steps(request))
    for message in _calling_in_this_turn(request):
        call = message["tool_calls"][0]
        if request.provider == "openrouter":
            details = message.get("reasoning_details") or ()
            if not any(detail.get("id") == call["id"] and detail.get("data") for detail in details):
                return True
        elif not _compatible_signature(call):
            return True
    return False


def has_corrupt_signature(request: Incoming) -> bool:
    if request.api == "gemini":
        parts = [
            p for content in gemini.listed(request.body["contents"]) for p in gemini.listed(content["parts"])
        ]
        signatures = [gemini.field(part, "thoughtSignature") for part in parts]
    else:
        signatures = [_compatible_signature(call) for call in request.calls]
    return any(value and not is_signed(value, "gemini") for value in signatures)


def has_foreign_details(request: Incoming) -> bool:
    family: Family = (
        "claude" if request.is_model(CLAUDE) else "gemini" if request.is_model(GEMINI_3) else "openai"
    )
    for reply in replies(request):
        # A streamed block may come back in its pieces, with the signature in the last.
        text = ""
        for detail in reply.get("reasoning_details") or ():
            text += detail.get("text") or ""
            if value := detail.get("signature") or detail.get("data"):
                if not is_signed(value, family, text if family == "claude" else ""):
                    return True
                text = ""
    return False


def reasoning_items(request: Incoming) -> list[Json]:
    return [item for item in responses.items(request.body) if item["type"] == "reasoning"]


def item_lacks_its_reasoning(request: Incoming) -> bool:
    """OpenAI finds the pair by the item's `id`, so an item without one passes."""
    present = {"", *(item.get("id") for item in reasoning_items(request))}
    ids = (item.get("id") or "" for item in responses.items(request.body))
    return any(item_id.partition(responses.AFTER)[2] not in present for item_id in ids)


def reasoning_leads_nowhere(request: Incoming) -> bool:
    return any(
        item["type"] == "reasoning"
        and (after.get("role") == "user" or after["type"] == "function_call_output")
        for item, after in pairwise([*responses.items(request.body), {"role": "user"}])
    )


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
