"""The model calls for the summaries that this worker has claimed. If it dies, its claims lapse."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from sureloop.protocol.text import clean_text
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage, wait_out
from sureloop.runtime.tasks import Tasks
from sureloop_agent_loop.core import summaries
from sureloop_agent_loop.core.inputs import Summarised
from sureloop_agent_loop.core.prompt.summary import SummaryRequest, request_for
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.streamed_reply import usage_of
from sureloop_agent_loop.models.port import Finished, ModelError, ModelRequest, Text
from sureloop_agent_loop.telemetry.model_calls import measured
from sureloop_platform.agents.spec import Agent
from sureloop_platform.settings import Settings
from sureloop_platform.thread import branches
from sureloop_platform.thread.entries import SummaryWritten
from sureloop_platform.thread.state import State, Summarising
from sureloop_platform.thread.store import ThreadLog

_TURNS_PER_READ = 200
_TRIES_TO_FIT = 4


async def latest_summary(log: ThreadLog, thread: Thread, state: State) -> SummaryWritten | None:
    if not (turn := state.summarised):
        return None
    return summaries.in_turn([it for it in await log.turns(thread, turn, turn) if it.seq <= state.head], turn)


class Summariser:
    def __init__(
        self,
        log: ThreadLog,
        providers: Providers,
        report: Callable[[Thread, Summarised], Awaitable[None]],
        settings: Settings,
    ) -> None:
        self.tasks = Tasks()
        self._log = log
        self._providers = providers
        self._report = report
        self._default_model = settings.model or ""

    def start(self, thread: Thread, state: State, begun: Summarising, agent: Agent) -> None:
        async def summarise() -> None:
            try:
                async with asyncio.timeout(summaries.SECONDS):
                    report = await self._write(thread, state, begun, agent)
            except (TimeoutError, Outage):
                report = Summarised(begun.id, "stalled")
            await wait_out(partial(self._report, thread, report))

        self.tasks.spawn(summarise())

    async def _write(self, thread: Thread, state: State, begun: Summarising, agent: Agent) -> Summarised:
        last = min(begun.last_turn, begun.first_turn + _TURNS_PER_READ - 1)
        entries, edits = await self._log.turns(thread, begun.first_turn, last), []
        for first in range(last + 1, state.turns + 1, _TURNS_PER_READ):
            edits += branches.message_edits_in(
                await self._log.turns(thread, first, first + _TURNS_PER_READ - 1)
            )
        earlier, report = await latest_summary(self._log, thread, state), Summarised(begun.id, "empty")
        # There are none if the thread has been erased meanwhile.
        for choice in agent.summary_model.chain if entries else ():
            name = choice.name or self._default_model
            limits = (
                agent.limits.context_tokens,
                self._providers.context_tokens(name, choice),
                state.window.caps.get(name),
            )
            given = choice.all_parameters
            longest_reply = given.get("max_completion_tokens") or given.get("max_tokens")
            budget, so_far = min(filter(None, limits)), earlier.text if earlier else ""
            for _ in range(_TRIES_TO_FIT):
                wanted = request_for(entries, edits, earlier, budget, longest_reply)
                report = Summarised(begun.id, None, so_far, wanted.last_turn, wanted.skills, wanted.documents)
                if wanted.messages:
                    request = self._providers.request(
                        name, choice, wanted.messages, agent.guards.stall_seconds
                    )
                    report = await self._ask(thread, request, wanted, report)
                if report.fault != "context_length":
                    break
                budget = min(budget, wanted.tokens) // 2
            # A model that has answered is paid for, however badly it did.
            if report.usage or not report.fault:
                break
        return report

    async def _ask(
        self, thread: Thread, request: ModelRequest, wanted: SummaryRequest, report: Summarised
    ) -> Summarised:
        parts, finished = [], Finished("length")
        with measured(thread, request) as telemetry:
            try:
                async with aclosing(
                    self._providers.stream(request, thread.user_id, use_breaker=False)
                ) as stream:
                    async for chunk in stream:
                        telemetry.saw(chunk)
                        if isinstance(chunk, Text):
                            parts.append(chunk.text)
                        elif isinstance(chunk, Finished):
                            finished = chunk
            except ModelError as error:
                telemetry.failed(error)
                if not parts:
                    return replace(report, fault=error.fault)
        text = clean_text("".join(parts)).strip()
        return replace(
            report,
            fault="cut" if finished.reason == "length" else "empty" if finished.calls or not text else None,
            text=text,
            usage=usage_of(request.model, finished),
            tokens=(finished.input_tokens or wanted.tokens)
            + (finished.output_tokens or estimate_tokens(text)),
        )
