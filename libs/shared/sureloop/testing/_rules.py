"""The rules that every conversation must keep. Each is one that some real provider enforces with a 400."""

import json
from typing import Any, NoReturn

from sureloop.testing._request import Json, text_of


class Malformed(Exception):
    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def check(body: Json) -> None:
    """Raise `Malformed`, naming the first rule that the request breaks."""
    try:
        if not body.get("model"):
            raise Malformed("The request names no model.")
        _check_tools(body.get("tools"))
        _check_messages(body.get("messages"))
    except (AttributeError, KeyError, TypeError) as error:
        raise Malformed(f"The request is not in OpenAI's chat format: {error!r}.") from error


def _check_tools(tools: list[Json] | None) -> None:
    if tools is None:
        return
    if not tools:
        raise Malformed("`tools` is empty. Leave it out instead.")
    seen = set()
    for tool in tools:
        name = tool["function"]["name"]
        if name in seen:
            raise Malformed(f"The tool name {name!r} is repeated.")
        seen.add(name)


def _check_messages(messages: list[Json] | None) -> None:
    if not messages:
        raise Malformed("The request has no messages.")
    used_ids: set[str] = set()
    unanswered: set[str] = set()
    for position, message in enumerate(messages):
        where, role = f"messages[{position}]", message["role"]
        has_text = bool(text_of(message).strip())
        if role == "tool":
            call_id = message.get("tool_call_id")
            if call_id not in unanswered:
                raise Malformed(f"{where} is a result for {call_id!r}, which is not an open call.")
            unanswered.remove(call_id)
        elif unanswered:
            raise Malformed(f"{where} comes while the calls {sorted(unanswered)} have no result.")
        elif role == "assistant":
            calls = message.get("tool_calls")
            if calls == [] or not (calls or has_text):
                raise Malformed(f"{where} is an empty assistant message, or its `tool_calls` is empty.")
            for call in calls or ():
                _check_call(call, where, used_ids)
                used_ids.add(call["id"])
                unanswered.add(call["id"])
        elif role == "system":
            if position:
                raise Malformed(f"{where} is a system message that is not first.")
        elif role != "user":
            raise Malformed(f"{where} has the unknown role {role!r}.")
    if unanswered:
        raise Malformed(f"The calls {sorted(unanswered)} have no result.")
    if messages[-1]["role"] == "assistant":
        raise Malformed("The conversation ends with an assistant message.")


def _check_call(call: Json, where: str, used_ids: set[str]) -> None:
    if not call.get("id"):
        raise Malformed(f"{where} has a call with an empty id.")
    if call["id"] in used_ids:
        raise Malformed(f"{where} has the repeated call id {call['id']!r}.")
    if not call["function"]["name"]:
        raise Malformed(f"{where} has a call with no name.")
    arguments = call["function"].get("arguments")
    if not _is_json_object(arguments):
        raise Malformed(f"{where} has arguments that are not a JSON object in a string: {arguments!r:.200}.")


def _is_json_object(arguments: Any) -> bool:
    try:
        return isinstance(json.loads(arguments, parse_constant=_refuse_constant), dict)
    except (TypeError, ValueError, RecursionError):
        return False


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"Python reads {name}, but it is not JSON.")
