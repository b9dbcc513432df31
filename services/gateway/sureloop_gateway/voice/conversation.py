"""Taking turns with an agent: each sentence starts a run, and speaking over an answer stops it.

One run's events are sent at a time.
"""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Any

from sureloop.protocol.events import CancelRun
from sureloop.protocol.topics import REQUESTS
from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage, backoff
from sureloop.telemetry import tracing
from sureloop_gateway.auth import User
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.runs.run_input import ClientMessage, RunInput
from sureloop_gateway.runs.starting import Started, admit, start_run
from sureloop_gateway.views.messages import interrupts_of
from sureloop_gateway.views.presenter import Presenter
from sureloop_gateway.voice.frames import Next, Resume, Start, bad_frame
from sureloop_platform.http.problems import Problem, as_problem
from sureloop_platform.thread.state import State

_STOP_SECONDS = 0.5
_WAITING_RESUMES = 8


class Conversation:
    def __init__(
        self,
        gateway: Gateway,
        user: User,
        token: str | None,
        start: Start,
        presenter: Presenter,
        send: Callable[[dict[str, Any]], Awaitable[None]],
        tasks: asyncio.TaskGroup,
    ) -> None:
        self._gateway = gateway
        self._token = token
        self._start = start
        self._agent = start.agent or ""
        self._parts: list[dict[str, Any]] = []
        self._thread = Thread(user_id=user.id, id=start.thread_id or "")
        self._presenter = presenter
        self._send = send
        self._tasks = tasks
        self._floor = asyncio.Lock()
        self._answer: asyncio.Task[None] | None = None
        self._run_id: str | None = None
        self._stopping: asyncio.Task[None] | None = None
        self._resumes = 0

    def prepare(self, frame: Next) -> None:
        """Both are checked when a sentence starts its run, as a request's would be."""
        self._agent, self._parts = frame.agent or self._agent, frame.parts

    def hear_words(self) -> None:
        """The user is speaking."""
        if self._stopping is None or self._stopping.done():
            self._stopping = self._tasks.create_task(self._stop_answer_once())

    async def hear_sentence(self, text: str) -> None:
        if self._stopping:
            self._stopping.cancel()  # It must not stop the run that this sentence starts.
        async with self._floor:
            try:
                await self._user()
                state = await self._silence()
            except (Problem, Outage):
                await self._send({"type": "final", "text": text})
                raise
            if interrupts_of(state):
                # As a message, it would deny the calls.
                await self._send({"type": "final", "text": text})
                return
            parts, self._parts = self._parts, []
            content = [{"type": "text", "text": text}, *parts] if parts else text
            message = ClientMessage(id=str(uuid.uuid4()), role="user", content=content)
            run_id = str(uuid.uuid4())
            final = {"type": "final", "text": text, "messageId": message.id, "runId": run_id}
            await self._send(final | ({"parts": parts} if parts else {}))
            await self._run(run_id=run_id, messages=[message])

    def resume(self, frame: Resume) -> None:
        async def run() -> None:
            async with self._floor:
                await self._answer_sent()
                await self._run(run_id=frame.run_id or str(uuid.uuid4()), resume=frame.resume)
                self._resumes -= 1

        self._resumes += 1
        if self._resumes > _WAITING_RESUMES:
            raise bad_frame("Send one `resume` frame for each run that ends in an interrupt.")
        self._tasks.create_task(run())

    async def finish(self) -> None:
        async with self._floor:
            await self._answer_sent()

    async def _run(self, **fields: Any) -> None:
        """Returns once the run is in the log, where the next words can find and stop it."""
        gateway, agent = self._gateway, self._agent
        user = await self._user()
        given = RunInput(
            thread_id=self._thread.id,
            protocol_version="1.0",
            forwarded_props=self._start.forwarded_props,
            **fields,
        )
        # A trace for each run, not one for the socket's whole life.
        with ExitStack() as cleanup, tracing.request_span("voice turn", None, {}):
            try:
                await admit(gateway, user := await gateway.active(user), agent)
                started = await start_run(
                    gateway, user, agent, given, None, cleanup, on_disconnect="continue"
                )
            except (Problem, Outage) as error:
                problem = as_problem(error, "gateway").document
                await self._send({"type": "RUN_ERROR", "code": problem.code, "message": problem.detail})
                return
            self._answer, self._run_id = self._tasks.create_task(self._show(started)), given.run_id
            following = cleanup.pop_all()
            self._answer.add_done_callback(lambda _: following.close())

    async def _show(self, started: Started) -> None:
        async for item in self._presenter.stream(started.events):
            if item:
                await self._send(item[1].model_dump(mode="json", by_alias=True, exclude_none=True))

    async def _answer_sent(self) -> None:
        while self._answer and not self._answer.done():
            with suppress(Outage):
                await self._leave_queue(await self._state())
            await asyncio.wait([self._answer], timeout=_STOP_SECONDS)

    async def _leave_queue(self, state: State) -> None:
        """Behind another device's question, our run would keep the socket from answering it."""
        if self._run_id and state.status == "waiting" and self._run_id in (q.run_id for q in state.queue):
            await self._stop(self._run_id)

    async def _stop_answer_once(self) -> None:
        with suppress(Outage):
            await self._stop_answer(await self._state())
        await asyncio.sleep(_STOP_SECONDS)

    async def _silence(self) -> State:
        """Stop the answer, and wait until the thread is free or asks a question."""
        state, stopped_at, delays = await self._state(), 0.0, backoff()
        spoken_over = (state.latest_run_id, self._run_id)
        while state.status == "running" or (self._answer and not self._answer.done()):
            # Again and again, since the loop lets an effect finish first.
            if state.latest_run_id in spoken_over and time.monotonic() - stopped_at > _STOP_SECONDS:
                stopped_at = time.monotonic()
                await self._stop_answer(state)
            if state.status == "running":
                await asyncio.sleep(min(next(delays), _STOP_SECONDS))
            elif self._answer:
                await self._leave_queue(state)
                await asyncio.wait([self._answer], timeout=_STOP_SECONDS)
            state = await self._state()
        return state

    async def _stop_answer(self, state: State) -> None:
        if state.turn and not state.turn.waiting:
            await self._stop(state.turn.run_id)

    async def _stop(self, run_id: str) -> None:
        await self._user()
        request = CancelRun(thread=self._thread, run_id=run_id, gently=True)
        await self._gateway.ports.bus.publish(REQUESTS, self._thread.key, request)

    async def _user(self) -> User:
        """A socket may outlive its token."""
        return await self._gateway.authenticator.user(self._token)

    async def _state(self) -> State:
        async with promptly():
            return (await self._gateway.ports.log.head(self._thread)).state
