"""What a check reports."""

import socket
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from sureloop.protocol.text import shorten
from sureloop.runtime.tls import tls_failure


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


Findings = AsyncIterator[Finding]


def ok(detail: str) -> Finding:
    return Finding("ok", detail)


def warning(detail: str, remedy: str) -> Finding:
    return Finding("warning", detail, remedy)


def failed(detail: str, remedy: str) -> Finding:
    return Finding("failed", detail, remedy)


def unreachable(error: BaseException, setting: str, authority: str = "SURELOOP_CA_FILE") -> Finding:
    """For any failure to connect. `authority` says where this connection's certificate authority is set."""
    tls = tls_failure(error)
    if isinstance(tls, ssl.SSLCertVerificationError):
        return failed(
            f"Its certificate is not trusted: {tls.verify_message.rstrip('.')}.",
            f"Name its authority in {authority}. The host in {setting} must be one that it was made for.",
        )
    if tls:
        return failed(
            f"TLS failed: {tls.reason}.", f"Check that the port in {setting} is one that speaks TLS."
        )
    cause = first_cause(error)
    if isinstance(cause, socket.gaierror):
        return failed("Its host name is not known.", f"Check the host in {setting}.")
    if isinstance(cause, ConnectionRefusedError):
        return failed(
            "Nothing listens at its address.", f"Start it, or check the host and port in {setting}."
        )
    return failed(
        f"{shorten(str(getattr(error, 'orig', error)).rstrip('.'), 300) or type(error).__name__}.",
        f"Check {setting}: the address, any credentials, and whether the server wants TLS.",
    )


def first_cause(error: BaseException) -> BaseException:
    while error.__cause__:
        error = error.__cause__
    return error
