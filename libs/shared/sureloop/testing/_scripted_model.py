"""An OpenAI-compatible server that answers from a script."""

import asyncio
import json
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Self
from weakref import WeakSet

from aiohttp import web

from sureloop.testing import _rules, _wire
from sureloop.testing._request import Request
from sureloop.testing._steps import Call, Hold, HttpError, Reply, Step


class ScriptedModel:
    """Serves `POST /v1/chat/completions` on a free loopback port, taking one step per request.

    It has its own thread and event loop, so sync tests, async tests and other processes can all call it.
    """

    def __init__(self, *steps: Step) -> None:
        self.respond: Callable[[Request], Step] | None = None
        self.requests: list[Request] = []
        self.rejections: list[str] = []
        self._steps: deque[Step] = deque()
        self._holds: WeakSet[Hold] = WeakSet()
        self._lock = threading.RLock()
        self._port: int | None = None
        self.add(*steps)

    @property
    def url(self) -> str:
        if self._port is None:
            raise RuntimeError("The scripted model has not started. Use `with ScriptedModel(...) as model:`.")
        return f"http://127.0.0.1:{self._port}/v1"

    @property
    def env(self) -> dict[str, str]:
        """The settings that point Sureloop at this model."""
        return {
            "SURELOOP_MODEL": "openai/scripted",
            "SURELOOP_MODEL_BASE_URL": self.url,
            "SURELOOP_MODEL_API_KEY": "scripted-key",
        }

    def add(self, *steps: Step) -> None:
        with self._lock:
            self._steps.extend(steps)
            for step in steps:
                if isinstance(step, Reply):
                    self._holds.update(step.holds)

    def reset(self) -> None:
        """Forget the steps, `respond`, the requests and the rejections, and release every hold."""
        with self._lock:
            self.respond = None
            self._steps.clear()
            self.requests.clear()
            self.rejections.clear()
            self._release_holds()

    def verify(self) -> None:
        """Raise `AssertionError` if a request was rejected or a step is unused."""
        with self._lock:
            problems = [f"Rejected: {rejection}" for rejection in self.rejections]
            problems += [f"Unused step: {step!r:.200}" for step in self._steps]
        if problems:
            raise AssertionError("\n".join(["The model was not called as scripted.", *problems]))

    def __enter__(self) -> Self:
        started: Future[int] = Future()
        self._stopping: Future[None] = Future()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(started)), name="scripted-model", daemon=True
        )
        self._thread.start()
        self._port = started.result()
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._release_holds()
        self._stopping.set_result(None)
        self._thread.join()
        if error_type is None:
            self.verify()

    def _release_holds(self) -> None:
        with self._lock:
            for hold in self._holds:
                hold.release()
            self._holds.clear()

    async def _serve(self, started: Future[int]) -> None:
        app = web.Application(client_max_size=2**30)
        app.router.add_post("/v1/chat/completions", self._handle)
        # Cancellation is how a held stream learns that its client has gone.
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.5)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        except OSError as error:
            started.set_exception(error)
        else:
            started.set_result(runner.addresses[0][1])
            await asyncio.wrap_future(self._stopping)
        finally:
            await runner.cleanup()

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        try:
            body = json.loads(await http.read())
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return _error_response(self._reject("The request's body is not a JSON object."))
        request = Request(body, http.headers)
        with self._lock:
            self.requests.append(request)
            step = self._choose(request)
        if isinstance(step, HttpError):
            return _error_response(step)
        try:
            return await (_stream if body.get("stream") else _answer)(step, request, http)
        except asyncio.CancelledError:
            request.abandoned = True
            raise
        except ConnectionError:
            request.abandoned = True
            return web.Response()

    def _choose(self, request: Request) -> Reply | HttpError:
        try:
            _rules.check(request.body)
        except _rules.Malformed as error:
            return self._reject(str(error))
        step = self._steps.popleft() if self._steps else self.respond
        if step is None:
            return self._reject(f"There is no step for the request that ends with {request.last!r:.200}.")
        try:
            while callable(step):
                step = step(request)
        except Exception as error:
            # The test's own thread would never see a failed assertion in here.
            return self._reject(f"A step function raised {error!r}.")
        if isinstance(step, str | Call):
            return Reply(step)
        if not isinstance(step, Reply | HttpError):
            return self._reject(f"{step!r:.200} is not a step. Use a str, Call, Reply or HttpError.")
        if isinstance(step, Reply):
            self._holds.update(step.holds)
        return step

    def _reject(self, message: str) -> HttpError:
        self.rejections.append(message)
        return HttpError(400, message)


def _error_response(error: HttpError) -> web.Response:
    return web.json_response(_wire.error_body(error), status=error.status, headers=error.headers)


async def _stream(reply: Reply, request: Request, http: web.Request) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    await response.prepare(http)
    for position, chunk in enumerate(_wire.chunks(reply, request)):
        if isinstance(chunk, Hold):
            await chunk._wait()
            continue
        if position and reply.delay:
            await asyncio.sleep(reply.delay)
        await response.write(f"data: {json.dumps(chunk)}\n\n".encode())
    await response.write_eof(b"" if reply.cut else b"data: [DONE]\n\n")
    return response


async def _answer(reply: Reply, request: Request, http: web.Request) -> web.StreamResponse:
    for chunk in _wire.chunks(reply, request):
        await (chunk._wait() if isinstance(chunk, Hold) else asyncio.sleep(reply.delay))
    body = json.dumps(_wire.completion(reply, request))
    return web.Response(text=body[: len(body) // 2] if reply.cut else body, content_type="application/json")
