"""Which services send and receive on each topic. A test compares this with what running services do."""

from typing import Any, NamedTuple

from sureloop.protocol import topics

ANY_TOOLSET = "{toolset}"


class Traffic(NamedTuple):
    topic: topics.Topic[Any]
    senders: tuple[str, ...]
    receivers: tuple[str, ...]


TRAFFIC = (
    Traffic(topics.REQUESTS, ("gateway",), ("agent-loop",)),
    Traffic(topics.calls_of(ANY_TOOLSET), ("agent-loop",), ("tool-runner",)),
    Traffic(topics.manifest_of(ANY_TOOLSET), ("tool-runner",), ("agent-loop", "gateway")),
    Traffic(topics.RESULTS, ("tool-runner",), ("agent-loop",)),
    Traffic(topics.SPEECH, ("agent-loop",), ("asr",)),
    Traffic(topics.TRANSCRIPTS, ("asr",), ("agent-loop",)),
    Traffic(topics.LIFECYCLE, ("agent-loop",), ()),
    # Every subscriber sends here what it cannot read or handle.
    Traffic(topics.DEAD_LETTERS, ("agent-loop", "asr", "tool-runner"), ()),
)
