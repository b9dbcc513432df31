"""One call's span and metrics at its runner."""

import time
from collections.abc import Awaitable, Callable

from opentelemetry import trace

from sureloop.protocol.events import RunCall
from sureloop.protocol.values import Answer, Outcome
from sureloop.telemetry import metrics, tracing
from sureloop.tools.toolset import Toolset


class CallTelemetry:
    def __init__(self, toolset: Toolset, call: RunCall) -> None:
        self._toolset = toolset.name
        self._tool = call.tool if toolset.tool_or_hook(call.tool) else "other"
        self._call = call
        self._began = time.monotonic()
        self._span: trace.Span = trace.INVALID_SPAN

    async def over(self, run: Callable[[], Awaitable[None]]) -> None:
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": self._tool,
            "gen_ai.tool.call.id": self._call.call_id,
            "gen_ai.conversation.id": self._call.thread.key,
            "sureloop.toolset": self._toolset,
        }
        with (
            metrics.RUNNER_CALLS.labels(self._toolset).track_inprogress(),
            tracing.span(f"execute_tool {self._tool}", attributes=attributes) as self._span,
        ):
            await run()

    def replied(self, reply: Answer) -> None:
        unrun = "asked" if reply.kind == "question" else "checked"
        outcome = (reply.error or "ok") if isinstance(reply, Outcome) else unrun
        metrics.RUNNER_SECONDS.labels(self._toolset, self._tool, outcome).observe(
            time.monotonic() - self._began
        )
        self._span.set_attribute("sureloop.call.outcome", outcome)
        if isinstance(reply, Outcome) and reply.error:
            tracing.fail(self._span, reply.error)
