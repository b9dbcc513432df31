"""`sureloop try-model`: a short conversation with a real model, through the real loop, on throwaway data."""

import asyncio
import logging
import secrets
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from sureloop import AsyncClient, ToolError, Toolset, Turn
from sureloop.bus import open_bus
from sureloop.process import listen
from sureloop.runtime.errors import SetupError
from sureloop.tools.runner.calls import serve_toolset
from sureloop_agent_loop.models.port import Chunk, Finished, Model, ModelError, ModelRequest
from sureloop_agent_loop.service import serve_loop
from sureloop_cli.ops.on_call.output import say
from sureloop_cli.project.folders import project_agents, project_folders
from sureloop_cli.serve.migrate import embedded_database, migrate_platform
from sureloop_cli.serve.models import WithLocalModel, open_model, with_a_model
from sureloop_gateway.service import serve_gateway
from sureloop_platform.agents.spec import Agent, Limits, ModelChoice
from sureloop_platform.ports import open_ports
from sureloop_platform.settings import Settings

_INSTRUCTIONS = "You book meeting rooms. Use your tools, and answer in one short sentence."
_SEATS = {"oak": 14, "pine": 37}
_STARTING = ("downloading", "loading")


class StepFailed(Exception):
    pass


def run_trial(settings: Settings, name: str | None, agent_name: str | None, folders: Sequence[Path]) -> int:
    # Only the model's settings, so that the trial touches no real database, broker or bucket.
    ours = {key: value for key, value in settings if "model" in key}
    settings = Settings.model_construct(drain_seconds=1).model_copy(update=ours)
    choice = _model_of(agent_name, folders) if agent_name else ModelChoice()
    # A fallback would hide the failure that is being looked for.
    choice = choice.model_copy(update={"name": name or choice.name, "fallbacks": ()})
    agent = Agent(instructions=_INSTRUCTIONS, tools=("rooms.*",), model=choice, limits=Limits(steps=5))
    if choice.name:
        say(f"Model: {choice.name}")
    # The report has each failure, with its step.
    logging.disable(logging.WARNING)
    return asyncio.run(_try(agent, with_a_model(settings, {"trial": agent}, say)))


def _model_of(agent_name: str, folders: Sequence[Path]) -> ModelChoice:
    agents = project_agents(project_folders(folders))
    if agent_name not in agents:
        raise SetupError(f"There is no agent called {agent_name}. These exist: {', '.join(agents)}.")
    return agents[agent_name].model


async def _try(agent: Agent, settings: Settings) -> int:
    rooms = _Rooms()
    async with _serving(agent, rooms.toolset, settings) as (client, model):
        trial = _Trial(client, model, rooms)
        steps = {
            "calls": trial.look_up,
            "parallel calls": trial.count_calls,
            "second turn": trial.ask_to_book,
            "approval": trial.approve,
            "history": trial.recall,
        }
        for step, take in steps.items():
            try:
                say(f"ok      {step:15} {await take()}")
            except StepFailed as failure:
                say(f"failed  {step:15} {failure}")
                return 1
    read, cached, written = (
        sum(getattr(reply, f"{kind}_tokens") or 0 for reply in model.replies)
        for kind in ("input", "cached_input", "output")
    )
    say(f"It works. It read {read} tokens, {cached} of them cached, and wrote {written}.")
    return 0


class _Rooms:
    """A model can know the seats and the booking's number only by calling these tools."""

    def __init__(self) -> None:
        self.number = 1000 + secrets.randbelow(9000)
        self.booked: list[tuple[str, int]] = []
        self.toolset = Toolset("rooms")
        self.toolset.add(self.count_seats, effect="read")
        self.toolset.add(self.book_room, approval="always")

    async def count_seats(self, room: str) -> int:
        """Count the seats in one meeting room."""
        return _SEATS[_known(room)]

    async def book_room(self, room: str, hour: int) -> dict[str, int]:
        """Book a meeting room for today, at an hour from 0 to 23."""
        self.booked.append((_known(room), hour))
        return {"booking_number": self.number}


def _known(room: str) -> str:
    if found := next((name for name in _SEATS if name in room.lower()), None):
        return found
    raise ToolError("The rooms are Oak and Pine.")


class _RecordedModel:
    """Keeps what the gateway never shows to users: each reply's calls, and the provider's own words."""

    def __init__(self, model: Model) -> None:
        self.replies: list[Finished] = []
        self.error: ModelError | None = None
        self._model = model

    async def stream(self, request: ModelRequest) -> AsyncGenerator[Chunk, None]:
        self.error = None
        try:
            async with aclosing(self._model.stream(request)) as chunks:
                async for chunk in chunks:
                    self.replies += [chunk] if isinstance(chunk, Finished) else []
                    yield chunk
        except ModelError as error:
            self.error = error
            raise

    def context_tokens(self, model_name: str, parameters: Mapping[str, Any]) -> int | None:
        return self._model.context_tokens(model_name, parameters)

    async def close(self) -> None:
        """Whoever opened the model closes it."""


class _Trial:
    def __init__(self, client: AsyncClient, model: _RecordedModel, rooms: _Rooms) -> None:
        self._client, self._model, self._rooms = client, model, rooms
        self._turn: Turn

    async def look_up(self) -> str:
        await self._say("How many seats does room Oak have, and how many does room Pine? Check both at once.")
        self._expect_words(*_SEATS.values())
        return "It looked both rooms up, and answered from the results."

    async def count_calls(self) -> str:
        if any(len(reply.calls) > 1 for reply in self._model.replies):
            return "It made two calls in one reply."
        return "It made its calls one at a time, which is only slower."

    async def ask_to_book(self) -> str:
        await self._say("Book the larger of the two for 15:00.")
        if not self._turn.approvals:
            raise StepFailed(f"It did not call book_room. It said: {self._turn.text!r}")
        return "It proposed a booking, which waits for approval."

    async def approve(self) -> str:
        self._took(await self._client.approve(self._turn))
        if self._rooms.booked != [("pine", 15)]:
            raise StepFailed(f"It should have booked Pine at 15, and booked {self._rooms.booked}.")
        if self._turn.approvals:
            raise StepFailed("It proposed another booking, in place of an answer.")
        return "The right room was booked, and it answered."

    async def recall(self) -> str:
        await self._say("What is my booking number?")
        self._expect_words(self._rooms.number)
        return "It read the booking's number in an earlier turn."

    async def _say(self, text: str) -> None:
        self._took(await self._client.run("trial", text, thread="trial"))

    def _took(self, turn: Turn) -> None:
        self._turn = turn
        if turn.error:
            error = self._model.error
            raise StepFailed(f"{error.fault}: {error}" if error else turn.events[-1]["message"])

    def _expect_words(self, *numbers: int) -> None:
        if missing := [
            str(number) for number in numbers if str(number) not in self._turn.text.replace(",", "")
        ]:
            raise StepFailed(f"Its answer lacks {' and '.join(missing)}. It said: {self._turn.text!r}")


@asynccontextmanager
async def _serving(
    agent: Agent, toolset: Toolset, settings: Settings
) -> AsyncIterator[tuple[AsyncClient, _RecordedModel]]:
    agents = {"trial": agent}
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="sureloop-")))
        platform, ledger = embedded_database(data, "sureloop"), embedded_database(data, "tools")
        await migrate_platform(platform)
        opened = await enter(open_model(agents, lambda: [toolset], settings, say, wait=True))
        while isinstance(opened, WithLocalModel) and opened.describe()["state"] in _STARTING:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        model = _RecordedModel(opened)
        ports = await enter(open_ports(settings, await enter(open_bus(settings)), platform))
        await enter(serve_toolset(toolset, ports.bus, ledger, settings))
        await enter(serve_loop(ports, agents, model, settings))
        listener = stack.enter_context(listen("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        await enter(serve_gateway(ports, agents, settings, listener))
        yield AsyncClient(url), model
