"""Where each provider listens, and which wire format it speaks there."""

import json
import re
from collections.abc import Iterator
from typing import Protocol

from aiohttp import web

from sureloop.testing._request import Json
from sureloop.testing._rules import Malformed
from sureloop.testing._scripted import chat, gemini, messages, responses
from sureloop.testing._scripted.incoming import Api, Incoming
from sureloop.testing._scripted.outgoing import Usage
from sureloop.testing._steps import Hold, Reply


class Format(Protocol):
    def as_chat(self, body: Json) -> Json:
        """The request's `messages` and `tools`, as chat completions would hold them."""

    def events(self, reply: Reply, request: Incoming, usage: Usage | None) -> Iterator[Json | Hold]:
        """The streamed reply, with each hold in its place."""

    def whole(self, reply: Reply, request: Incoming, usage: Usage | None) -> Json:
        """The unstreamed reply."""


FORMATS: dict[Api, Format] = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}

_COMPATIBLE = r"{provider:(?!anthropic/|gemini/|azure/)[\w-]+}"
ROUTES: dict[str, Api] = {
    "/v1/chat/completions": "chat",
    "/v1/responses": "responses",
    "/{provider:anthropic}/v1/messages": "messages",
    "/{provider:gemini}/{version:v1|v1beta}/models/{model}:{action:(streamG|g)enerateContent}": "gemini",
    "/{provider:azure}/openai/deployments/{model}/chat/completions": "chat",
    "/{provider:azure}/openai/v1/chat/completions": "chat",
    "/{provider:azure}/openai/responses": "responses",
    "/{provider:azure}/openai/v1/responses": "responses",
    f"/{_COMPATIBLE}/v1/chat/completions": "chat",
    f"/{_COMPATIBLE}/v1/responses": "responses",
}
# Clients of Anthropic and Azure add the version themselves.
_VERSIONS = {"anthropic": "", "azure": "", "gemini": "/v1beta"}
_OTHER_FORMATS = r"bedrock|cohere|ollama|sagemaker|vertex_ai"


def base_path(model: str) -> str:
    named = re.fullmatch(r"([\w-]+)/.+", model)
    if not named:
        raise ValueError(f"Name the model with its provider, as in 'openai/gpt-5-mini', not {model!r}.")
    provider = named[1]
    if re.match(_OTHER_FORMATS, provider):
        raise ValueError(f"The scripted model does not speak the wire format of {provider!r}.")
    return f"/{provider}{_VERSIONS.get(provider, '/v1')}"


def read(api: Api, http: web.Request, body: Json) -> Incoming:
    path = http.match_info
    provider, model = path.get("provider", ""), path.get("model") or body.get("model") or ""
    streams = path["action"].startswith("stream") if api == "gemini" else bool(body.get("stream"))
    if api == "gemini" and streams and http.query.get("alt") != "sse":
        raise Malformed("The scripted model streams Gemini's replies only with `?alt=sse`.")
    # The plain address shows a chat request just as it came.
    view = body if api == "chat" and not provider else {"model": model, **FORMATS[api].as_chat(body)}
    return Incoming(provider, api, str(model), streams, http.headers, body, view)


def frame(event: Json, api: Api) -> bytes:
    name = f"event: {event['type']}\n" if api in ("messages", "responses") else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()
