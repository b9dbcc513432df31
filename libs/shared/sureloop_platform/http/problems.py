"""Every HTTP error is an RFC 9457 problem document with a stable `code`."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import compile_path

from sureloop.protocol.text import clean_text, shorten
from sureloop.runtime.errors import Outage
from sureloop_platform import metrics
from sureloop_platform.thread.formats import Unreadable

logger = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "2"}}


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    field: str | None = None


class Problem(Exception):
    """A refusal. Its `detail` names the cause, for the end user."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        *,
        field: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(detail)
        detail = clean_text(shorten(f"{field}: {detail}" if field else detail, 500))
        self.document = ProblemDocument(
            title=HTTPStatus(status).phrase, status=status, code=code, detail=detail, field=field
        )
        self.status, self.code, self.headers = status, code, headers or _HEADERS.get(status)

    def response(self) -> JSONResponse:
        return JSONResponse(
            self.document.model_dump(exclude_none=True), self.status, self.headers, MEDIA_TYPE
        )


def invalid(field: str, detail: str) -> Problem:
    return Problem(422, "invalid_input", detail, field=field)


def first_invalid(errors: Sequence[Any], within: str = "") -> Problem:
    """From Pydantic's errors, with the field written as in JavaScript: `messages[2].id`."""
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in errors[0]["loc"])
    message = "expected an object" if errors[0]["type"] == "model_type" else errors[0]["msg"]
    return invalid(shorten((within + path).lstrip("."), 200) or "body", message.removeprefix("Value error, "))


def being_erased() -> Problem:
    detail = "Your data is being erased. Try again when that is done."
    return Problem(409, "being_erased", detail, headers={"Retry-After": "2"})


def unavailable(detail: str) -> Problem:
    return Problem(503, "unavailable", detail)


def answer_errors_with_problems(app: FastAPI, service: str) -> None:
    async def answer(request: Request, error: Exception) -> JSONResponse:
        # An internal service's callers log only its status, so the cause would otherwise be lost.
        if isinstance(error, Outage) and service != "gateway":
            logger.warning("%s", error)
        problem = as_problem(error, service)
        if isinstance(error, Problem | HTTPException | RequestValidationError):
            metrics.HTTP_REFUSALS.labels(service, problem.code).inc()
            # Its frames may hold a whole body, in a cycle that the collector is in no hurry to free.
            error.__traceback__ = None
        response = problem.response()
        if response.status_code == 405 and (methods := _methods_at(app, request.scope["path"])):
            response.headers["Allow"] = ", ".join(methods)
        return response

    expected = (Problem, Outage, Unreadable, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*expected, Exception):
        app.add_exception_handler(kind, answer)


def _methods_at(app: FastAPI, path: str) -> list[str]:
    """Starlette's own `Allow` header lists only the methods of the first route that has this path."""
    paths = app.openapi()["paths"]
    return [method.upper() for form in paths if compile_path(form)[0].match(path) for method in paths[form]]


def as_problem(error: Exception, service: str) -> Problem:
    match error:
        case Problem():
            return error
        case Outage():
            # The cause may name an internal address.
            return unavailable(f"{error.server} is unavailable. Try again shortly.")
        case Unreadable():
            return unavailable(str(error))
        case RequestValidationError():
            return first_invalid([{**found, "loc": found["loc"][1:]} for found in error.errors()])
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return Problem(error.status_code, code, error.detail, headers=error.headers)
        case ClientDisconnect():
            return Problem(400, "upload_incomplete", "The upload stopped before its end.")
        case _:
            return Problem(500, "internal_error", f"The {service} service failed. Its log has the cause.")
