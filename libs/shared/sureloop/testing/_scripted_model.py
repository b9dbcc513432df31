"""A model provider's server that answers from a script."""

import asyncio
import json
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Self
from weakref import WeakSet

from aiohttp import web

from sureloop.testing import _rules
from sureloop.testing._request import Request
from sureloop.testing._rules import Malformed
from sureloop.testing._scripted import apis, family_rules
from sureloop.testing._scripted.cache import PromptCache
from sureloop.testing._scripted.errors import error_response
from sureloop.testing._scripted.incoming import Api, Incoming
from sureloop.testing._scripted.outgoing import Usage, usage_of
from sureloop.testing._steps import Call, Hold, HttpError, Reply, Step


class ScriptedModel:
    """Serves a model on a free loopback port, taking one step per request.

    It is a plain OpenAI-compatible server, unless `like` names a model such as "anthropic/claude-sonnet-5".
    Then it speaks that provider's wire format, and refuses what that provider and model refuse.

    It has its own thread and event loop, so sync tests, async tests and other processes can all call it.
    """

    def __init__(self, *steps: Step, like: str | None = None) -> None:
        self._name = like or "openai/scripted"
        self._path = apis.base_path(like) if like else "/v1"
        self._cache = PromptCache()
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
        return self._origin + self._path

    def url_for(self, model: str) -> str:
        """The base URL at which this server, with the same script, plays the provider of `model`."""
        return self._origin + apis.base_path(model)

    @property
    def _origin(self) -> str:
        if self._port is None:
            raise RuntimeError("The scripted model has not started. Use `with ScriptedModel(...) as model:`.")
        return f"http://127.0.0.1:{self._port}"

    @property
    def env(self) -> dict[str, str]:
        """The settings that point Sureloop at this model."""
        return {
            "SURELOOP_MODEL": self._name,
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
        """Forget the steps, `respond`, the requests, the rejections and the cache, and release every hold."""
        with self._lock:
            self.respond = None
            self._steps.clear()
            self.requests.clear()
            self.rejections.clear()
            self._cache = PromptCache()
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
        for path, api in apis.ROUTES.items():
            app.router.add_post(path, partial(self._handle, api))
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

    async def _handle(self, api: Api, http: web.Request) -> web.StreamResponse:
        provider, data = http.match_info.get("provider", ""), await http.read()
        with self._lock:
            try:
                incoming, request = self._admit(api, http, data)
                step = self._choose(request)
            except Malformed as error:
                step = self._reject(str(error), error.status)
            if isinstance(step, HttpError):
                return error_response(step, provider)
            usage = usage_of(step, incoming.chat, self._cache.use(incoming))
        try:
            return await (_stream if incoming.streams else _answer)(step, incoming, usage, http)
        except asyncio.CancelledError:
            request.abandoned = True
            raise
        except ConnectionError:
            request.abandoned = True
            return web.Response()

    def _admit(self, api: Api, http: web.Request, data: bytes) -> tuple[Incoming, Request]:
        """Record the request, and raise `Malformed` if it breaks a rule."""
        try:
            body = json.loads(data)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise Malformed("The request's body is not a JSON object.")
        request = Request(body, http.headers)
        self.requests.append(request)
        try:
            incoming = apis.read(api, http, body)
            request._chat = incoming.chat
            _rules.check(incoming.chat)
            family_rules.check(incoming)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Malformed(f"The request is not in the {api} format: {error!r}.") from error
        return incoming, request

    def _choose(self, request: Request) -> Reply | HttpError:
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

    def _reject(self, message: str, status: int = 400) -> HttpError:
        self.rejections.append(message)
        return HttpError(status, message)


async def _stream(
    reply: Reply, request: Incoming, usage: Usage | None, http: web.Request
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-cache"})
    await response.prepare(http)
    for position, event in enumerate(apis.FORMATS[request.api].events(reply, request, usage)):
        if isinstance(event, Hold):
            await event._wait()
            continue
        if position and reply.delay:
            await asyncio.sleep(reply.delay)
        await response.write(apis.frame(event, request.api))
    await response.write_eof(b"data: [DONE]\n\n" if request.api == "chat" and not reply.cut else b"")
    return response


async def _answer(reply: Reply, request: Incoming, usage: Usage | None, _: web.Request) -> web.StreamResponse:
    wire = apis.FORMATS[request.api]
    for event in wire.events(reply, request, usage):
        await (event._wait() if isinstance(event, Hold) else asyncio.sleep(reply.delay))
    body = json.dumps(wire.whole(reply, request, usage))
    return web.Response(text=body[: len(body) // 2] if reply.cut else body, content_type="application/json")
