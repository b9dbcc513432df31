"""`sureloop dev`: the same services as in a cluster, in one process that follows edits."""

import asyncio
import os
import traceback
from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import partial
from pathlib import Path

from sureloop.process import exit_on_mistakes, listen, run_until_stopped
from sureloop.runtime.errors import Outage, SetupError
from sureloop_cli.commands import chat_command, command
from sureloop_cli.dev.edits import Stamps, differences, next_edit, stamps_of
from sureloop_cli.dev.generations import Generation, Generations
from sureloop_cli.dev.importing import in_background
from sureloop_cli.dev.parts import Parts
from sureloop_gateway.auth import verifies_tokens
from sureloop_gateway.routes import console

say = partial(print, flush=True)

# A server that an edit names wrongly would otherwise be waited for without end.
_START_SECONDS = 60


def run_dev(given: Sequence[Path], data: Path, port: int, *, reload: bool, one_model: bool) -> None:
    generations = Generations(given, one_model=one_model)
    with generations.metrics.tracking():
        _run(generations, given, data, port, reload=reload)


def _run(generations: Generations, given: Sequence[Path], data: Path, port: int, *, reload: bool) -> None:
    with exit_on_mistakes():
        generation = generations.load(stamps_of(given) if reload else {})
        listener = listen("127.0.0.1", port)
    for note in generation.notes:
        say(note)
    parts = Parts(listener, data, say)
    follow = partial(_follow_edits, given, generations, parts, generation) if reload else None
    with listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        run_until_stopped(_serving(parts, generation, url), generation.settings, meanwhile=follow)


@asynccontextmanager
async def _serving(parts: Parts, generation: Generation, url: str) -> AsyncIterator[None]:
    async with aclosing(parts):
        await parts.start(generation)
        options = f' --token "$({command()} token me)"' if generation.settings.jwt_secret else ""
        options = options or (" --token YOUR_TOKEN" if verifies_tokens(generation.settings) else "")
        say(f"Sureloop is ready at {url}, with the agents: {', '.join(generation.agents)}")
        say(f"Talk to it from another terminal: {chat_command(url)}{options}")
        if console.is_built():
            say(f"Or open the console: {url}")
        yield


async def _follow_edits(
    given: Sequence[Path], generations: Generations, parts: Parts, serving: Generation
) -> None:
    seen = serving.stamps
    while True:
        before, seen = seen, await next_edit(given, seen)
        say(_name_changes(before, seen))
        serving = await _reload(generations, parts, serving, seen)


async def _reload(generations: Generations, parts: Parts, serving: Generation, stamps: Stamps) -> Generation:
    try:
        generation = await in_background(partial(generations.load, stamps, serving), say)
        await asyncio.wait_for(parts.migrate_for(generation), _START_SECONDS)
        await _switch_to(generation, parts)
    except Exception as error:
        say(_explain(error))
        generations.restore(serving)
        say(f"Not reloaded. {await _fall_back(parts, serving)} Save again to retry.")
        return serving
    for note in generation.notes:
        if note not in serving.notes:
            say(note)
    say(f"Reloaded, with the agents: {', '.join(generation.agents)}")
    return generation


async def _switch_to(generation: Generation, parts: Parts) -> None:
    await parts.stop_outdated(generation)
    async with asyncio.timeout(_START_SECONDS):
        await parts.start(generation)


async def _fall_back(parts: Parts, generation: Generation) -> str:
    try:
        await _switch_to(generation, parts)
    except Exception as error:
        say(_explain(error))
        return "The last good version cannot start either."
    return "The last good version is still serving."


def _name_changes(before: Stamps, after: Stamps) -> str:
    first, *others = differences(before, after)
    return f"Changed: {os.path.relpath(first)}" + (f" and {len(others)} more" if others else "")


def _explain(error: Exception) -> str:
    if isinstance(error, SetupError | Outage):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"It did not start within {_START_SECONDS} s. Check the servers in .env, and start-up hooks."
    return "".join(traceback.format_exception(error)).rstrip()
