"""Picks an adapter for each request."""

from collections.abc import AsyncGenerator, Iterable
from typing import Literal

from sureloop_agent_loop.models.direct import DirectModel
from sureloop_agent_loop.models.endpoints import speaks_openai
from sureloop_agent_loop.models.litellm_model import LitellmModel
from sureloop_agent_loop.models.port import Chunk, ModelRequest


class RoutedModel:
    """Under "auto", `openai/`, `dashscope/` and `openrouter/` names go directly, and the rest to litellm."""

    def __init__(self, adapter: Literal["auto", "litellm"] = "auto") -> None:
        self._adapter = adapter
        self._direct = DirectModel()
        self._litellm = LitellmModel()

    def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        return (self._litellm if self._needs_litellm(request.model) else self._direct).stream(request)

    async def warm(self, model_names: Iterable[str]) -> None:
        """Import litellm now if any of these models needs it, so that no user waits for that."""
        if any(self._needs_litellm(name) for name in model_names):
            await self._litellm.warm()

    async def close(self) -> None:
        await self._direct.close()
        await self._litellm.close()

    def _needs_litellm(self, model_name: str) -> bool:
        return self._adapter == "litellm" or not speaks_openai(model_name)
