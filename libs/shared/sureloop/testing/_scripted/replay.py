"""Tests of the reasoning that a client sends back. Each is truthy if its rule is broken."""

from collections.abc import Iterator
from itertools import pairwise

from sureloop.testing._request import Json
from sureloop.testing._scripted import gemini, messages, responses
from sureloop.testing._scripted.checks import content_blocks, replies
from sureloop.testing._scripted.incoming import CLAUDE, GEMINI_3, Incoming, parts_of
from sureloop.testing._scripted.signatures import Family, is_signed, salt_of


def _calling_in_this_turn(request: Incoming) -> list[Json]:
    return [
        message for message in request.chat["messages"][request.turn_start :] if message.get("tool_calls")
    ]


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
    for role, parts in reversed(list(gemini.turns(request.body))):
        if role == "model":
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
        parts = [part for _, parts in gemini.turns(request.body) for part in parts]
        signatures = [gemini.field(part, "thoughtSignature") for part in parts]
    else:
        signatures = [_compatible_signature(call) for call in request.calls]
    return any(value and not is_signed(value, "gemini") for value in signatures)


def has_foreign_details(request: Incoming) -> bool:
    family: Family = (
        "claude" if request.is_model(CLAUDE) else "gemini" if request.is_model(GEMINI_3) else "openai"
    )
    return any(
        not is_signed(value, family, detail.get("text") or "")
        for reply in replies(request)
        for detail in reply.get("reasoning_details") or ()
        if (value := detail.get("signature") or detail.get("data"))
    )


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


def has_altered_encryption(request: Incoming) -> bool:
    """An item may come without its id, but not with another."""
    return any(
        not is_signed(sealed, "openai") or item.get("id") not in (None, f"rs_{salt_of(sealed)}")
        for item in reasoning_items(request)
        if (sealed := item.get("encrypted_content"))
    )


def thinking_has_moved(request: Incoming) -> bool:
    if request.get("thinking.block_binding.prefix_mismatch_behavior") == "drop_block":
        return False
    history = request.body["messages"]
    return any(
        salt_of(block["signature"]) != messages.fingerprint({**request.body, "messages": history[:position]})
        for position, message in enumerate(history)
        for block in parts_of(message["content"])
        if block["type"] == "thinking"
    )
