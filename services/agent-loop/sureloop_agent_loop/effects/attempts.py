"""The model calls that this worker has claimed, and their leases."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, replace
from functools import partial

from sureloop.protocol.values import Thread
from sureloop.runtime import clock
from sureloop.runtime.errors import wait_out
from sureloop.runtime.tasks import Tasks
from sureloop_agent_loop.core.inputs import Barred, ModelAnswered, ModelFailed, PartialReply, Tick
from sureloop_agent_loop.core.prompt.building import Prompt, build_prompt
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.core.prompt.turns import by_turn
from sureloop_agent_loop.core.prompt.window import oldest_turn_to_restore
from sureloop_agent_loop.core.vision import model_chain
from sureloop_agent_loop.effects.documents import Documents
from sureloop_agent_loop.effects.images import with_images
from sureloop_agent_loop.effects.pacing import Pacer
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.streamed_reply import StreamedReply
from sureloop_agent_loop.effects.summariser import latest_summary
from sureloop_agent_loop.models.port import Finished, ModelError, ModelRequest
from sureloop_agent_loop.telemetry.model_calls import measured
from sureloop_agent_loop.telemetry.observer import accepted_at
from sureloop_agent_loop.thread_cache import ThreadCache
from sureloop_platform import metrics
from sureloop_platform.agents.spec import Agent, ModelChoice
from sureloop_platform.agents.tool_matching import has_notes
from sureloop_platform.live.port import Delta
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.state import State, Turn
from sureloop_platform.users.accounts import Accounts
from sureloop_platform.users.memories import Memories
from sureloop_platform.users.quotas import used_up

logger = logging.getLogger(__name__)

Report = ModelAnswered | ModelFailed | Barred | Tick

# About a fifth of a core here, and as much in the gateways.
_DELTAS_PER_SECOND = 1000


@dataclass(frozen=True)
class _Claimed:
    thread: Thread
    streamed: StreamedReply
    # Only the model call can be cancelled. Reporting on it must run to its end.
    call: asyncio.Task[Report]


class _Erased(Exception):
    """The thread was deleted while this worker was frozen or cut off."""


class Attempts:
    def __init__(
        self,
        ports: Ports,
        cache: ThreadCache,
        providers: Providers,
        report: Callable[[Thread, Report], Awaitable[None]],
        settings: Settings,
    ) -> None:
        self._ports = ports
        self._cache = cache
        self._providers = providers
        self._documents = Documents(ports.storage)
        self._report = report
        self._settings = settings
        self._claimed: dict[str, _Claimed] = {}
        self._pacer = Pacer(_DELTAS_PER_SECOND)
        self._calls = Tasks()
        self._reports = Tasks()

    def holds(self, state: State) -> bool:
        return _attempt_id(state) in self._claimed

    def start(self, thread: Thread, state: State, agent: Agent) -> None:
        turn, key = state.current, thread.key
        assert turn.attempt is not None

        def show(delta: Delta) -> None:
            self._ports.live.publish(key, delta)
            if delta.offset == 0 and delta.part == "text" and not turn.has_spoken:
                metrics.FIRST_TOKEN_SECONDS.labels(turn.agent).observe(clock.now() - accepted_at(turn))

        streamed = StreamedReply(turn.attempt, show)
        call = self._calls.spawn(self._call(thread, state, agent, streamed))
        self._claimed[turn.attempt.id] = _Claimed(thread, streamed, call)
        self._reports.spawn(self._report_on(turn.attempt.id))

    def drop_superseded(self, before: State, after: State) -> None:
        if _attempt_id(before) != _attempt_id(after) and (claimed := self._claimed.get(_attempt_id(before))):
            claimed.call.cancel()

    async def progress(self, thread: Thread, state: State, agent: Agent) -> PartialReply:
        if claimed := self._claimed.get(attempt_id := _attempt_id(state)):
            return claimed.streamed.progress
        # Another worker has it, or had. We know only what it has streamed.
        shown = ""
        for delta in await self._ports.live.deltas(thread.key, attempt_id):
            shown += delta.text if delta.part == "text" and delta.offset == len(shown) else ""
        # The prompt may be what made that worker fail, and an estimate must not keep the run from ending.
        with suppress(Exception):
            return PartialReply(
                shown, (await self._prompt(thread, state, agent)).tokens, estimate_tokens(shown)
            )
        return PartialReply(shown)

    async def renew_leases(self) -> None:
        if not (claims := dict(self._claimed)):
            return
        until = clock.now() + self._settings.lease_seconds
        current = await self._ports.log.renew([(c.thread, id_) for id_, c in claims.items()], until)
        for attempt_id, claimed in claims.items():
            if attempt_id not in current:
                claimed.call.cancel()

    async def drain(self) -> None:
        """Let calls finish for a while, then hand the rest to other workers."""
        await self._calls.close(grace=self._settings.drain_seconds)
        await self._reports.close(grace=3)

    async def _report_on(self, attempt_id: str) -> None:
        claimed = self._claimed[attempt_id]
        try:
            await asyncio.wait([claimed.call])
            # If the call was cancelled because it is superseded, the core ignores this.
            report = (
                ModelFailed(attempt_id, "handed_over") if claimed.call.cancelled() else claimed.call.result()
            )
            await wait_out(partial(self._report, claimed.thread, report))
        finally:
            del self._claimed[attempt_id]

    async def _call(self, thread: Thread, state: State, agent: Agent, streamed: StreamedReply) -> Report:
        turn, model = state.current, streamed.attempt.model
        try:
            # A little late, so that the core too finds that time is up.
            async with asyncio.timeout(turn.seconds_left_at(clock.now()) + 0.05), AsyncExitStack() as slots:
                if barred := await wait_out(partial(self._barred, thread, turn, streamed.attempt.id)):
                    return barred
                prompt = await wait_out(partial(self._prompt, thread, state, agent))
                if prompt.documents:
                    prompt = await wait_out(partial(self._documents.with_texts, thread, prompt))
                if prompt.images:
                    await slots.enter_async_context(self._providers.image_queue.slot(thread.user_id))
                    prompt = await wait_out(partial(with_images, self._ports.storage, thread, prompt))
                request = self._providers.request(
                    model, choice_for(turn, agent), prompt.messages, agent.guards.stall_seconds
                )
                request = replace(request, tools=prompt.tools, output_schema=prompt.output_schema)
                return await self._ask_model(thread, request, agent, prompt, streamed)
        except TimeoutError:
            return Tick()
        except _Erased:
            return ModelFailed(streamed.attempt.id, "cut")
        except Exception:
            logger.exception("Calling model %s failed unexpectedly", model)
            return ModelFailed(streamed.attempt.id, "cut")

    async def _barred(self, thread: Thread, turn: Turn, attempt_id: str) -> Barred | None:
        """The gateway has just admitted a user's own run, so without a quota there is nothing to read."""
        settings, database = self._settings, self._ports.database
        has_quota = (
            settings.user_tokens_per_day or settings.tenant_tokens_per_day or turn.caller.has_own_quota
        )
        if turn.origin == "user" and not has_quota:
            return None
        account = await Accounts(database).get(thread.user_id)
        if account.suspended or account.erasing:
            return Barred(attempt_id, over_quota=False)
        return (
            Barred(attempt_id, over_quota=True)
            if await used_up(database, settings, thread.user_id, account)
            else None
        )

    async def _prompt(self, thread: Thread, state: State, agent: Agent) -> Prompt:
        turn, turns = state.current, await self._cache.window(thread, state)
        assert turn.attempt is not None
        if not turns or turns[-1].number != turn.number:
            raise _Erased
        model_takes = self._providers.context_tokens(turn.attempt.model, choice_for(turn, agent))
        summary, toolsets = await latest_summary(self._ports.log, thread, state), self._ports.catalog.toolsets
        notes = await Memories(self._ports.database).of(thread.user_id) if has_notes(agent, toolsets) else ()
        build = partial(
            build_prompt,
            agent=agent,
            toolsets=toolsets,
            notes={note.id: note.text for note in notes},
            model_takes=model_takes,
            summary=summary,
        )
        prompt = build(state, turns)
        if not prompt.wants_older_turns:
            return prompt
        older = await self._ports.log.turns(
            thread, oldest_turn_to_restore(state.window), state.window.first_turn - 1
        )
        return build(state, by_turn(entry for entry in older if entry.seq <= state.head) + turns)

    async def _ask_model(
        self, thread: Thread, request: ModelRequest, agent: Agent, prompt: Prompt, streamed: StreamedReply
    ) -> Report:
        stream = self._providers.stream(request, thread.user_id, use_breaker=agent.guards.circuit_breaker)
        finished = Finished("length")
        streamed.begin(prompt)
        with measured(thread, request) as telemetry:
            try:
                async with aclosing(stream):
                    async for chunk in stream:
                        telemetry.saw(chunk)
                        if isinstance(chunk, Finished):
                            finished = chunk
                        else:
                            streamed.add(chunk)
                            await self._pacer.rest()
            except ModelError as error:
                telemetry.failed(error)
                return ModelFailed(
                    streamed.attempt.id,
                    error.fault,
                    str(error),
                    error.retry_after,
                    prompt.tokens,
                    prompt.can_shrink,
                    had_images=bool(prompt.images),
                )
        answer = streamed.answer(finished, prompt)
        if not prompt.citable:
            return answer
        return replace(
            answer, citations=await self._documents.citations_in(thread, answer.text, prompt.citable)
        )


def choice_for(turn: Turn, agent: Agent) -> ModelChoice:
    for_images = bool(turn.attempt and turn.attempt.vision_model)
    return model_chain(agent, turn.stage, for_images=for_images)[turn.retry.model_index]


def _attempt_id(state: State) -> str:
    return state.turn.attempt.id if state.turn and state.turn.attempt else ""
