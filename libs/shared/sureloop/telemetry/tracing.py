"""Traces. Until `exporting` is entered with an endpoint set, a span costs one check.

No span is given a prompt, an argument, a result or an exception's message.
"""

import hashlib
import logging
import os
import re
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

Attributes = Mapping[str, str | int | float | None]

logger = logging.getLogger(__name__)

_PROPAGATOR = TraceContextTextMapPropagator()
_NO_SPAN = nullcontext(trace.INVALID_SPAN)
_chosen_id: ContextVar[int | None] = ContextVar("chosen span id", default=None)
_tracer: trace.Tracer | None = None


class _ForTeams(trace.TracerProvider):
    """Our own libraries would add spans with query strings, messages and exceptions in them."""

    def __init__(self, provider: trace.TracerProvider) -> None:
        self._provider = provider

    def get_tracer(self, instrumenting_module_name: str, *args: Any, **kwargs: Any) -> trace.Tracer:
        if re.match(
            r"(dashscope|fastapi|faststream|litellm|mcp|redis|starlette)\b", instrumenting_module_name
        ):
            return trace.NoOpTracer()
        return self._provider.get_tracer(instrumenting_module_name, *args, **kwargs)


def otlp_variable() -> str | None:
    """The variable that names the collector, unless traces are off."""
    env = os.environ.get
    if env("OTEL_SDK_DISABLED", "").lower() == "true" or env("OTEL_TRACES_EXPORTER") == "none":
        return None
    names = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    return next((name for name in names if env(name)), None)


@contextmanager
def exporting(service: str) -> Iterator[None]:
    """As the standard `OTEL_*` variables say. Leaving sends what is left."""
    global _tracer
    env = os.environ.get
    if otlp_variable() is None:
        yield
        return
    if env("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", env("OTEL_EXPORTER_OTLP_PROTOCOL")) == "grpc":
        logger.warning("Traces go by OTLP over HTTP, not gRPC. Name the collector's HTTP port, usually 4318.")
    provider = _provider(service)
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # So that a team's own spans are exported too, inside their tool's.
        trace.set_tracer_provider(_ForTeams(provider))
    _tracer = provider.get_tracer("sureloop")
    try:
        yield
    finally:
        _tracer = None
        provider.shutdown()


def is_on() -> bool:
    return _tracer is not None


def span(
    name: str, kind: SpanKind = SpanKind.INTERNAL, attributes: Attributes | None = None
) -> AbstractContextManager[Span]:
    """Only within a trace, so that periodic tasks and health checks begin none."""
    if _tracer is None or not trace.get_current_span().get_span_context().is_valid:
        return _NO_SPAN
    return _current(_tracer.start_span(name, kind=kind, attributes=_present(attributes)))


def request_span(name: str, traceparent: str | None, attributes: Attributes) -> AbstractContextManager[Span]:
    if _tracer is None:
        return _NO_SPAN
    return _current(_tracer.start_span(name, _context(traceparent), SpanKind.SERVER, _present(attributes)))


@contextmanager
def continuing(traceparent: str | None) -> Iterator[None]:
    token = otel_context.attach(_context(traceparent)) if _tracer else None
    try:
        yield
    finally:
        if token:
            otel_context.detach(token)


def fail(failed: Span, error_type: str) -> None:
    failed.set_attribute("error.type", error_type)
    failed.set_status(StatusCode.ERROR)


def current_traceparent() -> str | None:
    carrier: dict[str, str] = {}
    if _tracer:
        _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")


def trace_headers() -> dict[str, str]:
    return {"traceparent": current} if (current := current_traceparent()) else {}


def traceparent_from(header: str | None) -> str:
    """Continue the caller's trace if its header is valid, and otherwise begin one."""
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, _context(header))
    return carrier.get("traceparent") or f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"


def trace_id(traceparent: str | None) -> str | None:
    return traceparent[3:35] if traceparent else None


def run_traceparent(accepted: str | None, run_id: str) -> str | None:
    """A run may move between replicas. Each can work out its span's id, though only the last records it."""
    if _tracer is None or accepted is None:
        return accepted
    return f"{accepted[:36]}{hashlib.sha256(f'{accepted}{run_id}'.encode()).hexdigest()[:16]}{accepted[52:]}"


def record_run(
    name: str,
    accepted: str | None,
    run_id: str,
    period: tuple[float, float],
    attributes: Attributes,
    links: Sequence[str | None],
    error_type: str | None,
) -> None:
    if _tracer is None or (own := run_traceparent(accepted, run_id)) is None:
        return
    linked = [trace.Link(trace.get_current_span(_context(link)).get_span_context()) for link in links if link]
    began, ended = (int(seconds * 1e9) for seconds in period)
    token = _chosen_id.set(int(own[36:52], 16))
    run = _tracer.start_span(
        name, _context(accepted), attributes=_present(attributes), links=linked, start_time=began
    )
    _chosen_id.reset(token)
    if error_type:
        fail(run, error_type)
    run.end(ended)


@contextmanager
def _current(started: Span) -> Iterator[Span]:
    with trace.use_span(started, end_on_exit=True, record_exception=False, set_status_on_exception=False):
        try:
            yield started
        except Exception as error:
            fail(started, type(error).__name__)
            raise


def _context(traceparent: str | None) -> Context:
    return _PROPAGATOR.extract({"traceparent": traceparent} if traceparent else {})


def _present(attributes: Attributes | None) -> dict[str, str | int | float]:
    return {name: value for name, value in (attributes or {}).items() if value is not None}


def _provider(service: str) -> "TracerProvider":
    # Imported here, since they take a tenth of a second.
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

    class Ids(RandomIdGenerator):
        def generate_span_id(self) -> int:
            return _chosen_id.get() or super().generate_span_id()

    resource = Resource.create()
    if str(resource.attributes["service.name"]).startswith("unknown_service"):
        resource = resource.merge(Resource({"service.name": service}))
    provider = TracerProvider(resource=resource, id_generator=Ids(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
