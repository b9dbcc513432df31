"""Shapes each request for its model, and picks the adapter that sends it."""

import logging
from collections.abc import AsyncGenerator, Iterable, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any, Literal

from sureloop_agent_loop.models.declarations import KeptDeclarations
from sureloop_agent_loop.models.direct_adapter import DirectAdapter
from sureloop_agent_loop.models.endpoints import own_format, speaks_openai
from sureloop_agent_loop.models.litellm_adapter import LitellmAdapter
from sureloop_agent_loop.models.port import Chunk, Finished, ModelError, ModelRequest
from sureloop_agent_loop.models.shaping import shaped
from sureloop_agent_loop.models.traits import LESSONS, PASSING_LESSONS, Traits, taught_by, traits_of

logger = logging.getLogger(__name__)

# The rest is for the reply, and for our count of tokens being only an estimate.
_SHARE_FOR_PROMPT = 0.8
_MOST_LESSONS = 4


class RoutedModel:
    """Under "auto", what `endpoints.py` knows goes directly, and the rest to litellm."""

    def __init__(self, adapter: Literal["auto", "litellm"] = "auto") -> None:
        self._adapter = adapter
        self._direct = DirectAdapter()
        self._litellm = LitellmAdapter()
        self._declarations = KeptDeclarations()
        # By address and model.
        self._learned: dict[tuple[str | None, str], Traits] = {}

    async def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        """A request is sent again only if its refusal says what to change. Retries belong to the loop."""
        traits = self._learned.get((request.base_url, request.model)) or traits_of(request.model)
        for lessons_left in range(_MOST_LESSONS, -1, -1):
            sendable, aliases = shaped(request, traits, self._declarations)
            started = False
            try:
                async with aclosing(self._send(sendable)) as chunks:
                    async for chunk in chunks:
                        started = True
                        if isinstance(chunk, Finished):
                            chunk = replace(chunk, calls=tuple(map(aliases.restored, chunk.calls)))
                        yield chunk
                return
            except ModelError as error:
                if started or not lessons_left or not (taught := self._learn(request, traits, error)):
                    raise
                traits = taught

    def context_tokens(self, model_name: str, parameters: Mapping[str, Any]) -> int | None:
        traits = traits_of(model_name)
        window = {**traits.defaults, **parameters}.get("num_ctx") or traits.context_tokens
        return int(window * _SHARE_FOR_PROMPT) if isinstance(window, int) else None

    async def warm(self, model_names: Iterable[str]) -> None:
        """Import litellm now if any of these models may need it, so that no user waits for that."""
        if any(self._needs_litellm(name) for name in model_names):
            await self._litellm.warm()

    async def close(self) -> None:
        await self._direct.close()
        await self._litellm.close()

    def _send(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        if self._adapter == "auto" and (wire := own_format(request)):
            return self._direct.stream(replace(request, traits=replace(request.traits, wire=wire)))
        return (self._litellm if self._needs_litellm(request.model) else self._direct).stream(request)

    def _learn(self, request: ModelRequest, traits: Traits, error: ModelError) -> Traits | None:
        refusal, key = str(error), (request.base_url, request.model)
        if error.fault == "rejected" and (taught := taught_by(refusal, LESSONS, traits)):
            known = self._learned.get(key) or traits_of(request.model)
            self._learned[key] = taught_by(refusal, LESSONS, known) or known
        elif not (taught := taught_by(refusal, PASSING_LESSONS, traits)):
            return None
        changes = {name: value for name, value in vars(taught).items() if value != getattr(traits, name)}
        logger.info("%s refused a request, which is sent again with %s", request.model, changes)
        return taught

    def _needs_litellm(self, model_name: str) -> bool:
        return self._adapter == "litellm" or not speaks_openai(model_name)
