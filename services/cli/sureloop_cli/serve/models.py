"""Choosing a model when none is set: a provider whose key we find, or else the local one."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Collection, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any

from sureloop.runtime.errors import SetupError
from sureloop.tools.toolset import Toolset
from sureloop_agent_loop.core.prompt.building import sample_request
from sureloop_agent_loop.models.port import Chunk, Model, ModelError, ModelRequest
from sureloop_agent_loop.models.routing import RoutedModel
from sureloop_agent_loop.service import model_names
from sureloop_cli.local_model import LocalModel, LocalModelNotReady
from sureloop_cli.local_model.sizes import prompt_tokens
from sureloop_platform.agents.spec import Agent, ModelChoice
from sureloop_platform.settings import Settings

LOCAL = "local/gguf"
# The first key that is set wins.
PROVIDER_MODELS = {
    "DASHSCOPE_API_KEY": "dashscope/qwen3.5-plus",
    "OPENAI_API_KEY": "openai/gpt-5.4-mini",
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5",
    "OPENROUTER_API_KEY": "openrouter/openai/gpt-5.4-mini",
    "GEMINI_API_KEY": "gemini/gemini-flash-latest",
}


def with_a_model(settings: Settings, agents: Mapping[str, Agent], say: Callable[[str], None]) -> Settings:
    if None not in model_names(agents):
        return settings
    if settings.model:
        say(f"Model: {settings.model}")
        return settings
    if settings.model_base_url or settings.model_api_key:
        # A guess could send one provider's key to another.
        name = "SURELOOP_MODEL_BASE_URL" if settings.model_base_url else "SURELOOP_MODEL_API_KEY"
        raise SetupError(
            f"{name} is set, but not SURELOOP_MODEL. Name the model too: "
            "openai/NAME suits any OpenAI-compatible server."
        )
    keys = (key for key in PROVIDER_MODELS if os.environ.get(key, "").strip())
    key = None if settings.local_model_file else next(keys, None)
    if key:
        say(f"Model: {PROVIDER_MODELS[key]}, because {key} is set. SURELOOP_MODEL chooses another.")
    elif settings.local_model_file:
        say(f"Model: {settings.local_model_file}")
    else:
        say("Model: a small local one, because neither SURELOOP_MODEL nor a provider's key is set.")
    return settings.model_copy(update={"model": PROVIDER_MODELS[key] if key else LOCAL})


def with_default_model(agent: Agent) -> Agent:
    def unnamed(model: ModelChoice | None) -> dict[str, Any] | None:
        return model.model_dump(exclude={"name", "base_url", "api_key_env", "fallbacks"}) if model else None

    models = {"model": unnamed(agent.model), "vision_model": unnamed(agent.vision_model)}
    models["summary"] = {"model": unnamed(agent.summary.model)} if agent.summary else None
    stages = [stage.model_dump() | {"model": unnamed(stage.model)} for stage in agent.stages]
    return Agent.model_validate(agent.model_dump() | models | {"stages": stages})


@asynccontextmanager
async def open_model(
    agents: Mapping[str, Agent],
    toolsets: Callable[[], list[Toolset]],
    settings: Settings,
    say: Callable[[str], None],
    *,
    wait: bool,
    names: Collection[str | None] = (),
) -> AsyncIterator[Model]:
    """Importing litellm takes seconds. Unless told to wait for that, it goes on in the background.

    Only the local model calls `toolsets`, to warm its prompt. `names` are the models, if not the agents'.
    """
    names = names or {name or settings.model for name in model_names(agents)}
    async with AsyncExitStack() as stack:
        remote = RoutedModel(settings.model_adapter)
        stack.push_async_callback(remote.close)
        warming = asyncio.create_task(remote.warm(name for name in names if name and name != LOCAL))
        stack.callback(warming.cancel)
        if wait:
            await warming
        if LOCAL not in names:
            yield remote
            return
        specs = {toolset.name: toolset.specs for toolset in toolsets()}
        likeliest = agents.get("assistant") or next(iter(agents.values()))
        takes = prompt_tokens(own_file=bool(settings.local_model_file))
        warm_up = sample_request(likeliest, specs, min(takes, likeliest.limits.context_tokens))
        local = LocalModel(settings.local_model_file, warm_up=warm_up, report=say)
        model = WithLocalModel(remote, local, takes)
        stack.push_async_callback(model.close)
        local.start()
        yield model


class WithLocalModel:
    """Sends requests for the local model to its server, once that is up."""

    def __init__(self, remote: Model, local: LocalModel, prompt_tokens: int) -> None:
        self._prompt_tokens = prompt_tokens
        self._remote = remote
        self._local = local
        self.describe = local.describe

    async def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        if request.model == LOCAL:
            try:
                endpoint = await self._local.endpoint()
            except LocalModelNotReady as reason:
                raise ModelError("not_ready", str(reason)) from None
            # A CPU can take minutes over a prompt before its first word.
            request = replace(
                request,
                model="openai/local",
                base_url=endpoint.base_url,
                api_key=endpoint.api_key,
                silence_seconds=600,
            )
        async with aclosing(self._remote.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk

    def context_tokens(self, model_name: str, parameters: Mapping[str, Any]) -> int | None:
        return (
            self._prompt_tokens
            if model_name == LOCAL
            else self._remote.context_tokens(model_name, parameters)
        )

    async def close(self) -> None:
        await asyncio.to_thread(self._local.close)
