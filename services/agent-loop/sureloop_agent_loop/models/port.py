"""What the loop asks of a model provider. Adapters never retry: retries belong to the loop."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from sureloop.protocol.failures import ModelFault
from sureloop_agent_loop.models.traits import Traits

Json = dict[str, Any]

# Sent in place of a key, where there is none and litellm must not look for one.
NO_KEY = "no-key"
# Among a call's `provider_fields`: the provider's own id for it, if a signature names the call by that.
SIGNED_AS = "signed_as"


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
    # What the answer should fit, if the provider can see to that.
    output_schema: Json | None = None
    # Set once the request has been shaped to them.
    traits: Traits = field(default_factory=Traits)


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
    cache_write_input_tokens: int | None = None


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

    def context_tokens(self, model_name: str, parameters: Mapping[str, Any]) -> int | None:
        """How much a prompt for this model may hold, if that is known."""

    async def close(self) -> None: ...
