"""What the loop asks of a model provider. Adapters never retry: retries belong to the loop."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sureloop.failures import ModelFault

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """One call. `messages` and `tools` are in OpenAI's chat format.

    An assistant message and its calls also hold, as further keys, the `provider_fields` that this
    model sent with them.
    """

    model: str
    messages: Sequence[Json]
    tools: Sequence[Json] = ()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    silence_seconds: float = 60


@dataclass(frozen=True, slots=True)
class Text:
    text: str


@dataclass(frozen=True, slots=True)
class Reasoning:
    text: str


@dataclass(frozen=True, slots=True)
class WrittenCall:
    """A tool call just as the model wrote it. The provider's id is dropped: we make our own."""

    name: str
    arguments: str
    provider_fields: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Finished:
    """The last item of every stream that does not raise. A count the provider left out is None."""

    reason: Literal["stop", "length"]
    calls: tuple[WrittenCall, ...] = ()
    provider_fields: Json = field(default_factory=dict)
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    cached_input_tokens: int | None = None


Chunk = Text | Reasoning | Finished


class ModelError(Exception):
    """A call that gave no usable reply. Only the message of a `not_ready` fault is shown to users."""

    def __init__(self, fault: ModelFault, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault: ModelFault = fault
        self.retry_after = retry_after


class Model(Protocol):
    def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        """Yield the reply, or raise `ModelError`. Closing the generator closes the connection."""

    async def close(self) -> None: ...
