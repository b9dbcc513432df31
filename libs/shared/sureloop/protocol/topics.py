"""The topics, and the events that each carries. On Kafka their names are prefixed."""

import re
from dataclasses import dataclass
from typing import Generic, TypeVar

from pydantic import TypeAdapter

from sureloop.protocol.events import (
    CallCommand,
    CallReport,
    EventAbandoned,
    Lifecycle,
    Request,
    ToolsAnnounced,
    Transcribe,
    Transcribed,
)

E = TypeVar("E")


@dataclass(frozen=True)
class Topic(Generic[E]):
    name: str
    events: TypeAdapter[E]
    compacted: bool = False


REQUESTS: Topic[Request] = Topic("requests", TypeAdapter(Request))
RESULTS: Topic[CallReport] = Topic("results", TypeAdapter(CallReport))
SPEECH = Topic("speech", TypeAdapter(Transcribe))
TRANSCRIPTS = Topic("transcripts", TypeAdapter(Transcribed))
LIFECYCLE: Topic[Lifecycle] = Topic("lifecycle", TypeAdapter(Lifecycle))
DEAD_LETTERS = Topic("dead-letters", TypeAdapter(EventAbandoned))
PLATFORM_TOPICS = (REQUESTS, RESULTS, SPEECH, TRANSCRIPTS, LIFECYCLE, DEAD_LETTERS)

_CALLS: TypeAdapter[CallCommand] = TypeAdapter(CallCommand)
_MANIFESTS = TypeAdapter(ToolsAnnounced)


def calls_of(toolset: str) -> Topic[CallCommand]:
    return Topic(f"tools.{toolset}.calls", _CALLS)


def manifest_of(toolset: str) -> Topic[ToolsAnnounced]:
    return Topic(f"tools.{toolset}.manifest", _MANIFESTS, compacted=True)


def toolset_announcing_on(topic_name: str) -> str | None:
    match = re.fullmatch(r"tools\.([^.]+)\.manifest", topic_name)
    return match[1] if match else None
