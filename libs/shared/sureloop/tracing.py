"""The W3C `traceparent` that a run's events carry, so that they can be told apart from others'."""

import secrets

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_PROPAGATOR = TraceContextTextMapPropagator()


def traceparent_from(header: str | None) -> str:
    """Continue the caller's trace if its header is valid, and otherwise begin one."""
    context = _PROPAGATOR.extract({"traceparent": header} if header else {})
    if not trace.get_current_span(context).get_span_context().is_valid:
        return f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier, context)
    return carrier["traceparent"]
