"""Getting a request to the right provider: its address and key, its turn in the queue, its breaker."""

import os
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing

from sureloop.runtime import clock
from sureloop.runtime.errors import SetupError
from sureloop.runtime.fair_queue import FairQueue
from sureloop_agent_loop.core.guards.breaker import Breaker
from sureloop_agent_loop.models.port import NO_KEY, Chunk, Json, Model, ModelError, ModelRequest
from sureloop_platform.agents.spec import ModelChoice
from sureloop_platform.settings import Settings

# Faults that say something about the provider, and not about one request.
_PROVIDER_FAULTS = ("unreachable", "stalled", "cut")


class Providers:
    def __init__(self, model: Model, settings: Settings) -> None:
        self._default_model = settings.model or ""
        self._model = model
        self._settings = settings
        self._queue = FairQueue(settings.model_concurrency)
        # Taken before a slot in the queue above, so that slow image requests cannot fill it.
        self.image_queue = FairQueue(min(settings.image_concurrency, max(1, settings.model_concurrency // 2)))
        self.breaker = Breaker(faults=10, rest_seconds=5)

    def request(
        self, name: str, choice: ModelChoice, messages: Sequence[Json], stall_seconds: float
    ) -> ModelRequest:
        base_url, api_key = choice.base_url, os.environ.get(choice.api_key_env or "")
        if base_url:
            # Without a key of its own, an adapter would send the provider's usual one to this address.
            api_key = api_key or NO_KEY
        elif not self._default_model or _provider(name) == _provider(self._default_model):
            # The settings describe one provider. Its key must not go to a fallback elsewhere.
            secret = self._settings.model_api_key
            base_url, api_key = (
                self._settings.model_base_url,
                api_key or (secret.get_secret_value() if secret else None),
            )
        return ModelRequest(name, messages, (), choice.all_parameters, base_url, api_key, stall_seconds)

    def context_tokens(self, name: str, choice: ModelChoice) -> int | None:
        return self._model.context_tokens(name, choice.parameters)

    async def stream(
        self, request: ModelRequest, user_id: str, *, use_breaker: bool
    ) -> AsyncGenerator[Chunk, None]:
        if not request.model:
            raise ModelError(
                "not_ready", "No model is set. Set SURELOOP_MODEL, for example to openai/gpt-4o."
            )
        # By model too: when one of a provider's models is down, the fallback is often another of them.
        circuit = (request.base_url, request.model)
        async with self._queue.slot(user_id):
            started_at = clock.now()
            if use_breaker and (rest := self.breaker.rest_left(circuit, started_at)):
                raise ModelError("circuit_open", "It failed too often just now.", retry_after=rest)
            self.breaker.tried(circuit, started_at)
            try:
                async with aclosing(self._model.stream(request)) as chunks:
                    async for chunk in chunks:
                        yield chunk
            except ModelError as error:
                if error.fault in _PROVIDER_FAULTS:
                    self.breaker.faulted(circuit, user_id, started_at, clock.now())
                raise
            self.breaker.succeeded(circuit, clock.now())


def require_one_destination(model_names: Iterable[str | None], settings: Settings) -> None:
    providers = {_provider(name) for name in model_names if name}
    if settings.model_api_key and not (settings.model or settings.model_base_url) and len(providers) > 1:
        raise SetupError(
            f"SURELOOP_MODEL_API_KEY could be for any of {', '.join(sorted(providers))}. "
            "Set SURELOOP_MODEL to say which, or use each provider's own key variable."
        )


def _provider(model_name: str) -> str:
    return model_name.partition("/")[0] if "/" in model_name else "openai"
