"""Every refusal is an RFC 9457 problem document with a stable `code` and a `detail` for the end user."""

import logging
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from sureloop.runtime.errors import Outage
from sureloop.storage import FileRefused

logger = logging.getLogger(__name__)

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def no_such_file() -> FileRefused:
    return FileRefused(
        404, "file_not_found", "You have no file with this id. It may have expired or been deleted."
    )


def invalid(field: str, detail: str) -> FileRefused:
    return FileRefused(422, "invalid_input", f"{field}: {detail}")


def answer_errors_with_problems(app: FastAPI) -> None:
    async def answer(_: Request, error: Exception) -> JSONResponse:
        refusal = _as_refusal(error)
        document = {
            "type": "about:blank",
            "title": HTTPStatus(refusal.status).phrase,
            "status": refusal.status,
            "code": refusal.code,
            "detail": str(refusal),
        }
        headers = error.headers if isinstance(error, HTTPException) else _HEADERS.get(refusal.status)
        return JSONResponse(document, refusal.status, headers, "application/problem+json")

    for kind in (FileRefused, Outage, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, answer)


def _as_refusal(error: Exception) -> FileRefused:
    match error:
        case FileRefused():
            return error
        case Outage():
            # The cause may name an internal address, so only the log has it.
            logger.warning("%s", error)
            return FileRefused(503, "unavailable", f"{error.server} is unavailable. Try again shortly.")
        case RequestValidationError():
            first = error.errors()[0]
            return invalid(".".join(map(str, first["loc"][1:])) or "body", first["msg"])
        case HTTPException():
            return FileRefused(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail)
        case _:
            return FileRefused(500, "internal_error", "Storage failed. Its log has the cause.")
