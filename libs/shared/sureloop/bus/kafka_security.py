"""How we prove ourselves to Kafka, and saying why it would not have us."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection, collect_hosts, create_conn
from aiokafka.protocol.admin import SaslHandShakeRequest
from aiokafka.protocol.metadata import MetadataRequest
from faststream.security import BaseSecurity, SASLPlaintext, SASLScram256, SASLScram512

from sureloop.runtime.errors import Outage, SetupError
from sureloop.runtime.tls import is_local, new_context, tls_failure, without_port
from sureloop.settings import CommonSettings

_SASL = {"PLAIN": SASLPlaintext, "SCRAM-SHA-256": SASLScram256, "SCRAM-SHA-512": SASLScram512}
_CONNECT_SECONDS = 10
_ASIDE_SECONDS = 3
_FAILURES = (errors.KafkaError, OSError)


@dataclass(frozen=True)
class Security:
    tls: ssl.SSLContext | None = None
    mechanism: str | None = None
    username: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def from_settings(cls, settings: CommonSettings) -> Self:
        username, password = settings.kafka_username, settings.kafka_password
        # Whoever can write to Kafka can be any user, so plain text over a network must be asked for.
        is_remote = not all(is_local(without_port(server)) for server in settings.kafka_servers)
        without_login = "SSL" if settings.kafka_cert_file or is_remote else "PLAINTEXT"
        implied = "SASL_SSL" if username or password else without_login
        protocol = settings.kafka_security_protocol or implied
        sasl = protocol.startswith("SASL")
        if sasl and not (username and password):
            raise SetupError("For SASL, set both SURELOOP_KAFKA_USERNAME and SURELOOP_KAFKA_PASSWORD.")
        if (not sasl and (username or password)) or (settings.kafka_cert_file and "SSL" not in protocol):
            raise SetupError(
                f"SURELOOP_KAFKA_SECURITY_PROTOCOL is {protocol}, which would leave your Kafka credentials "
                "unused. Set it to SASL_SSL, or to SSL for a client certificate alone."
            )
        tls = _client_context(settings) if "SSL" in protocol else None
        if username and password:
            return cls(tls, settings.kafka_sasl_mechanism, username, password.get_secret_value())
        return cls(tls)

    @property
    def protocol(self) -> str:
        return _protocol(tls=bool(self.tls), sasl=bool(self.mechanism))

    def for_aiokafka(self) -> dict[str, Any]:
        options: dict[str, Any] = {"security_protocol": self.protocol, "ssl_context": self.tls}
        if self.mechanism:
            options |= {
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
            }
        return options

    def for_faststream(self) -> BaseSecurity | None:
        if self.mechanism:
            return _SASL[self.mechanism](self.username, self.password, self.tls, use_ssl=bool(self.tls))
        return BaseSecurity(self.tls, use_ssl=True) if self.tls else None


@asynccontextmanager
async def connection(servers: Sequence[str], security: Security) -> AsyncIterator[AIOKafkaConnection]:
    """To the first broker that will have us. aiokafka's own bootstrap does not say why none did."""
    failures: list[Exception] = []
    for host, port, _ in collect_hosts(list(servers)):
        try:
            opened = await _open(host, port, security)
        except _FAILURES as error:
            mistake = await _mistake(error, host, port, security)
            cause = f"{host}:{port}: {str(error) or 'no answer'}"
            failures.append(SetupError(mistake) if mistake else Outage("Kafka", cause))
            failures[-1].__cause__ = error
            continue
        try:
            yield opened
        finally:
            opened.close()
        return
    raise next((failure for failure in failures if isinstance(failure, SetupError)), failures[0])


async def _open(host: str, port: int, security: Security) -> AIOKafkaConnection:
    opened = await create_conn(
        host, port, request_timeout_ms=_CONNECT_SECONDS * 1000, **security.for_aiokafka()
    )
    try:
        # A listener that wants SASL hangs up only at the first real request.
        await opened.send(MetadataRequest([]))
    except BaseException:
        opened.close()
        raise
    return opened


async def _mistake(error: Exception, host: str, port: int, security: Security) -> str | None:
    """Only what waiting cannot mend. A broker that is starting, or a proxy without one, hangs up too."""
    broker, tls = f"Kafka at {host}:{port}", tls_failure(error)
    if isinstance(error, errors.SaslAuthenticationFailed):
        return (
            f"{broker} refused the user {security.username} with {security.mechanism}. "
            "Check SURELOOP_KAFKA_USERNAME, SURELOOP_KAFKA_PASSWORD and SURELOOP_KAFKA_SASL_MECHANISM."
        )
    if isinstance(tls, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {broker} is not trusted: {tls.verify_message.rstrip('.')}. "
            "Name its authority in SURELOOP_CA_FILE, and use a host name that the certificate holds."
        )
    if tls and "ALERT" in tls.reason and ("CERTIFICATE" in tls.reason or "UNKNOWN_CA" in tls.reason):
        return (
            f"{broker} wants a client certificate that it trusts ({tls.reason}). "
            "Check SURELOOP_KAFKA_CERT_FILE and SURELOOP_KAFKA_KEY_FILE."
        )
    if isinstance(error, ConnectionRefusedError | TimeoutError):
        return None
    protocol, mechanisms = await _what_it_speaks(host, port)
    if protocol and protocol != security.protocol:
        login = ", with SURELOOP_KAFKA_USERNAME and SURELOOP_KAFKA_PASSWORD" if mechanisms else ""
        return (
            f"{broker} speaks {protocol}, and we speak {security.protocol}. "
            f"Set SURELOOP_KAFKA_SECURITY_PROTOCOL={protocol}{login}, or use another of its ports."
        )
    if mechanisms and security.mechanism not in mechanisms:
        return (
            f"{broker} does not take {security.mechanism}. "
            f"Set SURELOOP_KAFKA_SASL_MECHANISM to one of {', '.join(sorted(mechanisms))}."
        )
    return None


async def _what_it_speaks(host: str, port: int) -> tuple[str | None, list[str]]:
    """A listener's protocol and SASL mechanisms. No credential is sent, so the server need not be trusted."""
    anyone = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anyone.check_hostname, anyone.verify_mode = False, ssl.CERT_NONE
    for tls in (anyone, None):
        try:
            async with asyncio.timeout(_ASIDE_SECONDS):
                opened = await create_conn(host, port, **Security(tls).for_aiokafka())
                try:
                    mechanisms = (await opened.send(SaslHandShakeRequest("NONE"))).enabled_mechanisms
                finally:
                    opened.close()
        except _FAILURES as error:
            if (failure := tls_failure(error)) and "CERTIFICATE_REQUIRED" in failure.reason:
                return "SSL", []
        else:
            return _protocol(tls=bool(tls), sasl=bool(mechanisms)), mechanisms
    return None, []


def _protocol(*, tls: bool, sasl: bool) -> str:
    return ("SASL_" if sasl else "") + ("SSL" if tls else "PLAINTEXT")


def _client_context(settings: CommonSettings) -> ssl.SSLContext:
    context = new_context(settings.ca_file)
    if settings.kafka_cert_file is None:
        return context
    with suppress(OSError):
        # Without a password, OpenSSL would ask the terminal for an encrypted key's.
        context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password="")
        return context
    raise SetupError(
        "SURELOOP_KAFKA_CERT_FILE and SURELOOP_KAFKA_KEY_FILE must be readable PEM files in ASCII: "
        "a certificate, and its own key without a password."
    )
