"""Writes an `HttpError` in a provider's shape."""

from aiohttp import web

from sureloop.testing._request import Json
from sureloop.testing._steps import HttpError

_ANTHROPIC_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_GOOGLE_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


def error_response(error: HttpError, provider: str) -> web.Response:
    headers = {name.lower(): value for name, value in error.headers.items()}
    body = _body(error, provider)
    # Gemini gives its wait in the body, and sends no header.
    if provider == "gemini" and (seconds := headers.pop("retry-after", None)):
        wait = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}
        body["error"]["details"] = [wait]
    return web.json_response(body, status=error.status, headers=headers)


def _body(error: HttpError, provider: str) -> Json:
    status, message, code = error.status, error.message, error.code
    kind = "server_error" if status >= 500 else "invalid_request_error"
    match provider:
        case "anthropic":
            kind = code or _ANTHROPIC_TYPES.get(status, "api_error" if status >= 500 else kind)
            return {"type": "error", "error": {"type": kind, "message": message}}
        case "gemini":
            kind = code or _GOOGLE_STATUSES.get(status, "INTERNAL" if status >= 500 else "INVALID_ARGUMENT")
            return {"error": {"code": status, "message": message, "status": kind}}
        case "openrouter":
            metadata = {"error_type": code} if code else {}
            return {"error": {"code": status, "message": message, "metadata": metadata}}
        case "mistral":
            return {"object": "error", "message": message, "type": kind, "param": None, "code": code}
        case "xai":
            return {"code": code or ("internal" if status >= 500 else "invalid-argument"), "error": message}
        case _:
            return {"error": {"message": message, "type": kind, "param": None, "code": code}}
