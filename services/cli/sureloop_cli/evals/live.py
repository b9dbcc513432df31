"""Playing a case with a real model. Each of the user's steps waits until the agent is done."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import replace

from sureloop.protocol.values import Answer, FileRef, Outcome
from sureloop.storage import FileRefused, Storage, View
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT, page_of
from sureloop_agent_loop.core.inputs import ModelAnswered, ModelFailed
from sureloop_agent_loop.core.prompt.conversation import for_model, texts_of
from sureloop_agent_loop.effects.attempts import choice_for
from sureloop_agent_loop.effects.documents import Documents
from sureloop_agent_loop.effects.images import with_images
from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.streamed_reply import StreamedReply
from sureloop_agent_loop.models.port import Finished, ModelError
from sureloop_cli.evals.people import People
from sureloop_cli.evals.replay import requests_in
from sureloop_cli.evals.threads import Differs, Played
from sureloop_cli.evals.tools import Tools, answer, with_runners
from sureloop_platform.agents.own_tools import PLATFORM
from sureloop_platform.cases import steps as s
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import OpenCall, Sent
from sureloop_platform.thread.waits import OnChild, waits

_LONGEST_PAUSE_SECONDS = 60
_OF_THE_RECORDING = s.Replies | s.ModelFails | s.ToolAnswers | s.Resumes | s.Observation


class Unanswered(Exception):
    """The model could not be asked, so the case says nothing about the agent."""


class Live:
    def __init__(self, root: Played, providers: Providers) -> None:
        self._root, self._start, self._providers = root, root.world.now, providers
        self._people, self._tools, self._files = People(root), Tools(root.case.steps), _Files(root)

    async def play(self) -> None:
        await self._play(self._root.case.steps, "steps")

    async def _play(self, steps: Sequence[s.Step], name: str) -> None:
        for index, together in requests_in(steps):
            step, place, is_childs = together[0], f"{name}[{index}]", name != "steps"
            if isinstance(step, s.Delegates):
                await self._play(step.steps, f"{place}.steps")
            elif not (
                isinstance(step, _OF_THE_RECORDING)
                or (is_childs and isinstance(step, s.Cancels | s.ClientMoves))
            ):
                family = list(self._root.family)
                for played in family:
                    played.change(now=max(played.world.now, self._start + step.at))
                try:
                    self._people.play(family, together)
                    while await self._move():
                        pass
                except Differs as difference:
                    raise Differs(f"{place}: {difference}{self._last_words()}") from None

    async def _move(self) -> bool:
        """One thing that any of the threads waits for. False if only a person could go on."""
        family = list(self._root.family)
        for played in family:
            others = [it.claims for it in family if it is not played and _are_kin(it, played)]
            played.change(others_effects=frozenset().union(*others))
            waiting = [wait.call_id for wait in waits(played.state) if isinstance(wait, OnChild)]
            if any(map(played.tell, waiting)) or any(map(played.hear, list(played.children))):
                return True
            for call in with_runners(played):
                await self._answer(played, call)
                return True
        for played in family:
            pause = played.state.turn.retry.not_before - played.world.now if played.state.turn else 0
            if played.start_attempt():
                await asyncio.sleep(min(max(0, pause), _LONGEST_PAUSE_SECONDS))
                report = await self._ask(played)
                for stopped in (it for it in played.take(report) if isinstance(it, e.StopDecided)):
                    if isinstance(report, ModelFailed) and stopped.stop.code == "model_failed":
                        raise Unanswered(f"The model failed ({report.fault}): {report.detail}")
                return True
        return False

    async def _answer(self, played: Played, call: OpenCall) -> None:
        if (own := await self._own_answer(played, call)) is not None:
            answer(played, call, own)
        elif not self._tools.answer_from_case(played, call, reads_repeat=True):
            turn = played.state.turn
            if not (turn and call == turn.check and turn.unchecked[0].held != "input"):
                raise self._tools.not_held(call)
            # No case can hold a check of words that the model has only now written.
            answer(played, call, Outcome(content="null"))

    async def _own_answer(self, played: Played, call: OpenCall) -> Answer | None:
        """These two only read what the case holds."""
        assert isinstance(call.phase, Sent)
        arguments = json.loads(call.arguments)
        if call.phase.toolset == PLATFORM and call.name == READ_FILE.name:
            return await Documents(self._files).read_file(played.thread, **arguments)
        if call.phase.toolset == PLATFORM and call.name == READ_RESULT.name:
            results = (
                it for it in played.log if isinstance(it, e.CallFinished | e.Afterword | e.ContextRead)
            )
            texts = texts_of(played.log) | {it.call_id: for_model(it.outcome) for it in results}
            if (text := texts.get(arguments.pop("call_id"))) is None:
                return Outcome.failure("invalid_arguments", "call_id: nothing in this conversation has it.")
            return Outcome(content=page_of(text, **arguments))
        return None

    async def _ask(self, played: Played) -> ModelAnswered | ModelFailed:
        turn, agent, providers = played.state.current, played.agent, self._providers
        assert turn.attempt is not None
        choice, name = choice_for(turn, agent), turn.attempt.model
        prompt = played.prompt(providers.context_tokens(name, choice))
        prompt = (
            await Documents(self._files).with_texts(played.thread, prompt) if prompt.documents else prompt
        )
        prompt = await with_images(self._files, played.thread, prompt)
        request = providers.request(name, choice, prompt.messages, agent.guards.stall_seconds)
        request = replace(request, tools=prompt.tools, output_schema=prompt.output_schema)
        streamed, finished = StreamedReply(turn.attempt, lambda _: None), Finished("length")
        streamed.begin(prompt)
        try:
            async with aclosing(
                providers.stream(request, played.thread.user_id, use_breaker=False)
            ) as chunks:
                async for chunk in chunks:
                    if isinstance(chunk, Finished):
                        finished = chunk
                    else:
                        streamed.add(chunk)
        except ModelError as error:
            given = error.retry_after, prompt.tokens, prompt.can_shrink, bool(prompt.images)
            return ModelFailed(turn.attempt.id, error.fault, str(error), *given)
        return streamed.answer(finished, prompt)

    def _last_words(self) -> str:
        replies = [it for it in self._root.log if isinstance(it, e.ModelReplied)]
        return (
            f"\n  The model's last words: {replies[-1].text[:300]!r}" if replies and replies[-1].text else ""
        )


def _are_kin(one: Played, other: Played) -> bool:
    first, second = one.state.parent, other.state.parent
    return bool(first and second and first.family == second.family)


class _Files(Storage):
    """A case's files, in the place of the storage service."""

    def __init__(self, played: Played) -> None:
        self._played = played

    async def describe(
        self, file_id: str, *, user_id: str | None = None, token: str | None = None
    ) -> FileRef:
        if file_id not in self._played.files:
            raise FileRefused(404, "file_not_found", "The case has no such file.")
        return self._played.files[file_id]

    async def views(self, file: FileRef, *, user_id: str, pages: Sequence[int] = ()) -> list[View]:
        held = self._played.case.files[file.id]
        views = [View(url=it.url, caption=it.caption or "") for it in held.pictures]
        return (
            [view for page, view in zip(held.scans, views, strict=False) if page in pages] if pages else views
        )

    async def pages(self, file: FileRef, *, user_id: str, only: int | None = None) -> list[str]:
        return list(self._played.case.files[file.id].pages or ())
