"""Whom we trust on a TLS connection."""

import ipaddress
import re
import ssl
from functools import cache
from pathlib import Path

from sureloop.runtime.text_files import read_text

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_DER_START = b"\x30\x82"


def is_local(host: str) -> bool:
    """Whether this name, address or socket is reached without a network, and so needs no TLS."""
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.startswith("/")


def without_port(address: str) -> str:
    return re.sub(r"^(\[.*\]|[^:]*):\d*$", r"\1", address)


def read_authorities(path: Path) -> str:
    """The file's certificates as plain PEM, however it was saved. Raises `ValueError`."""
    try:
        raw = path.read_bytes()
        text = ssl.DER_cert_to_PEM_cert(raw) if raw.startswith(_DER_START) else read_text(path)
        pem = "\n".join(_CERTIFICATE.findall(text))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValueError("expected a file of certificates, each from -----BEGIN CERTIFICATE-----") from None
    except OSError as error:
        raise ValueError(f"cannot read the file: {error.strerror}") from None
    return pem


def new_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the system's authorities and those in `ca_file`, and checks the server's name."""
    context = ssl.create_default_context()
    if ca_file:
        context.load_verify_locations(cadata=read_authorities(ca_file))
    return context


@cache
def https_trust(ca_file: Path | None) -> ssl.SSLContext | bool:
    """For aiohttp, where True stands for its own context. Shared, since loading one blocks."""
    return new_context(ca_file) if ca_file else True


def tls_failure(error: BaseException | None) -> ssl.SSLError | None:
    """What went wrong with TLS, however deeply a client has wrapped it."""
    seen = set()
    while error is not None and id(error) not in seen:
        # aiohttp's own errors inherit from the ssl module's, without their fields.
        if isinstance(error, ssl.SSLError) and getattr(error, "reason", None):
            return error
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return None
