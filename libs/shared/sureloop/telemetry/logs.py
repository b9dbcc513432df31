"""Log lines. They name the trace, thread and run that they are about, and quote nobody."""

import json
import logging
import os
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from pkgutil import iter_modules

from sureloop.protocol.values import Thread
from sureloop.runtime.errors import Outage
from sureloop.telemetry.tracing import continuing, current_traceparent, trace_id

_HIDDEN = "[hidden unless SURELOOP_LOG_CONTENT=true]"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_URL_PASSWORD = re.compile(r"(?<=://)([^/\s:@]*):[^/\s]*@")

_Subject = tuple[Thread | None, str | None, str | None]
_subject: ContextVar[_Subject] = ContextVar("log subject", default=(None, None, None))


@dataclass(frozen=True)
class Private:
    """As a log call's argument: text that may quote a prompt or an argument."""

    text: object

    def __str__(self) -> str:
        return str(self.text)


@contextmanager
def about(thread: Thread | None, run_id: str | None, traceparent: str | None) -> Iterator[None]:
    """Lines and spans within, and in the tasks that are started there, belong to this run."""
    token = _subject.set((thread, run_id, traceparent))
    try:
        with continuing(traceparent):
            yield
    finally:
        _subject.reset(token)


def start_logging(service: str, level: str, *, as_json: bool, content: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(service, as_json=as_json, content=content))
    logging.basicConfig(level="WARNING", handlers=[handler], force=True)
    logging.captureWarnings(as_json)
    for package in iter_modules():
        if re.fullmatch(r"sureloop(_\w+)?", package.name):
            logging.getLogger(package.name).setLevel(level.upper())
    # In an outage aiokafka logs an error every 100 ms. We report it once.
    logging.getLogger("aiokafka").setLevel("INFO" if level == "debug" else "CRITICAL")


class Formatter(logging.Formatter):
    def __init__(self, service: str, *, as_json: bool, content: bool) -> None:
        super().__init__()
        self._service = service
        self._as_json = as_json
        self._content = content

    def format(self, record: logging.LogRecord) -> str:
        thread, run_id, traceparent = _subject.get()
        named = {
            "trace_id": trace_id(traceparent or current_traceparent()),
            "thread": thread and thread.key,
            "thread_id": thread and thread.id,
            "run_id": run_id,
        }
        ids = {name: value for name, value in named.items() if value}
        message = _without_secrets(self._message(record))
        error = record.exc_info[1] if record.exc_info else None
        stack = _without_secrets(self._stack(error)) if error else None
        if not self._as_json:
            suffix = "".join(
                f" {name}={json.dumps(value, ensure_ascii=False)}" for name, value in ids.items()
            )
            line = f"{self.formatTime(record)} {record.levelname} {record.name}: {message}{suffix}"
            return f"{line}\n{stack}" if stack else line
        fields: Mapping[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
            "message": message,
            **ids,
            **({"exception": stack} if stack else {}),
        }
        return json.dumps(fields, ensure_ascii=False)

    def _message(self, record: logging.LogRecord) -> str:
        if record.name == "opentelemetry.util.re":
            # Its own message quotes the header, which is usually a key.
            return "A header in OTEL_EXPORTER_OTLP_HEADERS is ignored. Write each as name=value."
        if self._content:
            return record.getMessage()
        if record.name in ("asyncio", "py.warnings"):
            return record.getMessage().partition("\n")[0]  # The rest shows values and exceptions.
        if isinstance(record.args, tuple) and any(isinstance(arg, Private) for arg in record.args):
            return str(record.msg) % tuple(
                _HIDDEN if isinstance(arg, Private) else arg for arg in record.args
            )
        return record.getMessage()

    def _stack(self, error: BaseException) -> str:
        if self._content:
            return "".join(traceback.format_exception(error)).rstrip()
        return "\n".join(["Traceback (most recent call last):", *_outline(error, [])])


def _outline(error: BaseException, seen: list[BaseException]) -> Iterator[str]:
    """Where each exception was raised, without its message, which often quotes its input."""
    seen.append(error)
    causes = [error.__cause__ or (None if error.__suppress_context__ else error.__context__)]
    for cause in [*causes, *(error.exceptions[:5] if isinstance(error, BaseExceptionGroup) else ())]:
        if cause and not any(cause is other for other in seen):
            yield from _outline(cause, seen)
    for frame, line in traceback.walk_tb(error.__traceback__):
        yield f"  File {frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}"
    yield f"{type(error).__name__}: {error if isinstance(error, Outage) else _HIDDEN}"


def _without_secrets(text: str) -> str:
    for name, value in os.environ.items():
        if len(value) >= 12 and _SECRET_NAME.search(name):
            text = text.replace(value, "[secret]")
    return _URL_PASSWORD.sub(r"\1:[secret]@", text)
