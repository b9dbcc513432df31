"""A request together with what its path says."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from sureloop.testing._request import Json

Api = Literal["chat", "responses", "messages", "gemini"]

# These match the start of a model's name, after any maker's prefix such as `google/`.
CLAUDE = r"claude-"
GEMINI_3 = r"gemini-([3-9]|flash-latest)"
OPENAI_REASONING = r"o\d|gpt-[5-9](?!.*-chat)"
DEEPSEEK_THINKING = r"deepseek-(reasoner|v[4-9])"
MISTRAL = r"(open-)?(mistral|ministral|magistral|codestral|devstral|pixtral)-"


@dataclass(frozen=True)
class Incoming:
    provider: str
    """Empty at the plain address, which plays no provider and no model family."""
    api: Api
    model: str
    streams: bool
    headers: Mapping[str, str]
    body: Json
    chat: Json
    """The model, messages and tools as a chat completions request would hold them."""

    def is_model(self, pattern: str) -> bool:
        return bool(self.provider and re.match(pattern, self.model.rpartition("/")[2].lower()))

    def get(self, path: str) -> object:
        """The body's value at a dotted path, or None."""
        value: object = self.body
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def tools(self) -> list[Json]:
        return [tool["function"] for tool in self.chat.get("tools") or ()]

    @property
    def calls(self) -> list[Json]:
        return [call for message in self.chat["messages"] for call in message.get("tool_calls") or ()]

    @property
    def turn_start(self) -> int:
        """The position in the chat's messages that follows the user's latest one."""
        return max((at + 1 for at, m in enumerate(self.chat["messages"]) if m["role"] == "user"), default=0)


def parts_of(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def content_of(parts: list[Json]) -> str | list[Json] | None:
    """Chat content. A lone text is a string, since only some formats make a list of it."""
    if len(parts) == 1 and parts[0]["type"] == "text":
        return str(parts[0]["text"])
    return parts or None


def image_part(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def chat_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def chat_tool(tool: Json, schema: Json | None) -> Json:
    described = {key: tool[key] for key in ("name", "description") if key in tool}
    return {"type": "function", "function": {**described, "parameters": schema}}


def chat_message(role: str, parts: list[Json], calls: list[Json] | None = None) -> Json:
    return {"role": role, "content": content_of(parts), **({"tool_calls": calls} if calls else {})}


def objects_in(value: object) -> Iterator[Json]:
    """Every JSON object in a value, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
