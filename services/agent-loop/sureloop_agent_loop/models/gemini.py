"""Gemini's generateContent, to and from the chat format that the rest of the loop speaks."""

import json
from base64 import b64encode
from collections.abc import Iterator, Mapping
from itertools import count, groupby

from sureloop_agent_loop.models.history import PLACEHOLDER
from sureloop_agent_loop.models.port import Json, ModelRequest

_CONFIG = {"max_tokens": "maxOutputTokens", "temperature": "temperature", "top_p": "topP", "top_k": "topK"}
# With any other parameter, litellm translates the request.
PARAMETERS = frozenset(_CONFIG)

_REFUSALS = (
    "RECITATION",
    "BLOCKLIST",
    "SPII",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "IMAGE_OTHER",
    "NO_IMAGE",
    "ESCALATION",
    "LANGUAGE",
    "OTHER",
)
_UNSIGNED = b64encode(PLACEHOLDER.encode()).decode()
# Where litellm keeps a call's signature too, so that a turn may pass from one adapter to the other.
_FIELDS, _SIGNATURE = "provider_specific_fields", "thought_signature"


def gemini_body(request: ModelRequest, options: Json) -> Json:
    names = {
        call["id"]: call["function"]["name"] for it in request.messages for call in it.get("tool_calls") or ()
    }
    said = (message for message in request.messages if message["role"] != "system")
    body: Json = {
        "contents": [
            {
                "role": "model" if role == "assistant" else "user",
                "parts": [part for it in run for part in _parts(it, names, request.traits.signs_calls)]
                or [{"text": " "}],
            }
            for role, run in groupby(said, key=lambda message: message["role"])
        ]
    }
    if system := [
        part for it in request.messages if it["role"] == "system" for part in _words(it["content"])
    ]:
        body["systemInstruction"] = {"parts": system}
    if request.tools:
        functions = (tool["function"] for tool in request.tools)
        # `parameters` would refuse most of JSON Schema's keywords.
        declared = [
            {
                "name": it["name"],
                "description": it.get("description", ""),
                "parametersJsonSchema": it["parameters"],
            }
            for it in functions
        ]
        body["tools"] = [{"functionDeclarations": declared}]
    return body | (
        {"generationConfig": {_CONFIG[name]: it for name, it in options.items()}} if options else {}
    )


def _parts(message: Json, names: Mapping[str, str], signs: bool) -> Iterator[Json]:
    """The models that sign their calls also take ids for them."""
    if message["role"] == "tool":
        id_ = message["tool_call_id"]
        result = {"name": names[id_], "response": {"content": message["content"]}}
        yield {"functionResponse": result | ({"id": id_} if signs else {})}
        return
    yield from _words(message["content"])
    for position, call in enumerate(message.get("tool_calls") or ()):
        function = {"name": call["function"]["name"], "args": json.loads(call["function"]["arguments"])}
        signature = (call.get(_FIELDS) or {}).get(_SIGNATURE) or (
            _UNSIGNED if signs and not position else None
        )
        signed = {"thoughtSignature": signature} if signature else {}
        yield {"functionCall": function | ({"id": call["id"]} if signs else {}), **signed}


def _words(content: str | list[Json] | None) -> Iterator[Json]:
    parts: list[Json] = content if isinstance(content, list) else [{"type": "text", "text": content}]
    for part in parts:
        if part["type"] == "image_url":
            kind, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
            yield {"inlineData": {"mimeType": kind, "data": data}}
        elif part["text"]:
            yield {"text": part["text"]}


class FromGemini:
    """Translates one reply's events."""

    def __init__(self) -> None:
        self._calls = count()

    def __call__(self, event: Json) -> Iterator[Json]:
        if error := event.get("error"):
            yield {"error": error}
        if (event.get("promptFeedback") or {}).get("blockReason"):
            yield {"choices": [{"finish_reason": "content_filter"}]}
        for candidate in (event.get("candidates") or ())[:1]:
            for part in (candidate.get("content") or {}).get("parts") or ():
                yield {"choices": [{"delta": self._delta(part)}]}
            if reason := candidate.get("finishReason"):
                yield {"choices": [{"finish_reason": "content_filter" if reason in _REFUSALS else reason}]}
        if usage := event.get("usageMetadata"):
            yield {"usage": _counts(usage)}

    def _delta(self, part: Json) -> Json:
        if (call := part.get("functionCall")) is None:
            return {"reasoning" if part.get("thought") else "content": part.get("text")}
        signed = {_FIELDS: {_SIGNATURE: part["thoughtSignature"]}} if part.get("thoughtSignature") else {}
        function = {"name": call.get("name"), "arguments": call.get("args") or {}}
        return {"tool_calls": [{"index": next(self._calls), "function": function, **signed}]}


def _counts(usage: Json) -> Json:
    return {
        "prompt_tokens": usage.get("promptTokenCount"),
        # The total adds the thoughts to this.
        "completion_tokens": usage.get("candidatesTokenCount", 0),
        "total_tokens": usage.get("totalTokenCount"),
        "cached_tokens": usage.get("cachedContentTokenCount"),
        "completion_tokens_details": {"reasoning_tokens": usage.get("thoughtsTokenCount")},
    }
