"""Every setting. Each is read from the environment or `.env`, prefixed with `SURELOOP_`."""

import difflib
import json
import logging
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from sureloop.database import database_url
from sureloop.env_file import load_env_file
from sureloop.regions import Locale, Timezone
from sureloop.tls import read_authorities
from sureloop.unsafe import Unsafe, open_key_set, weak_secrets

logger = logging.getLogger(__name__)


class SetupError(Exception):
    """A service cannot start as it is set up. The message says how to mend that."""


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # An IPv6 address starts with a bracket too.
    if re.match(r"\s*\[(?![0-9A-Fa-f]*:)", value):
        try:
            return json.loads(value)
        except ValueError:
            raise ValueError('expected a list such as a,b or ["a", "b"]') from None
    return re.findall(r"[^\s,]+", value)


def _usable_database(url: str, *, for_tools: bool = False) -> str:
    try:
        make_url(url)
    except (ArgumentError, ValueError):
        # Its own message may quote a password that it took for the port.
        raise ValueError("expected a URL such as postgresql://user:password@host/name") from None
    database_url(url, for_tools=for_tools)
    return url


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        with suppress(ValueError):
            parts = urlsplit(url)
            if parts.scheme in schemes and (parts.hostname or parts.scheme == "unix") and parts.port != 0:
                return url
        raise ValueError(f"expected a URL such as {schemes[0]}://host:port/path")

    return AfterValidator(check)


def _brokers(servers: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?", server) for server in servers):
        raise ValueError("expected host:port, or several with commas between them")
    return servers


def _authorities(path: Path) -> Path:
    read_authorities(path)
    return path


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
DatabaseUrl = Annotated[str, AfterValidator(_usable_database)]
ToolsDatabaseUrl = Annotated[str, AfterValidator(lambda url: _usable_database(url, for_tools=True))]
HttpUrl = Annotated[str, _url("https", "http")]
RedisUrl = Annotated[str, _url("redis", "rediss", "unix")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]
KafkaProtocol = Annotated[
    Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"], BeforeValidator(str.upper)
]
SaslMechanism = Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(str.upper)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SURELOOP_",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    model: str | None = None
    model_base_url: HttpUrl | None = None
    model_api_key: SecretStr | None = None
    model_adapter: Literal["auto", "litellm"] = "auto"
    model_concurrency: int = Field(default=1000, ge=1)
    local_model_file: Path | None = None

    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    tools_database_url: ToolsDatabaseUrl | None = Field(default=None, repr=False)
    redis_url: RedisUrl | None = Field(default=None, repr=False)
    kafka_servers: Annotated[Words, AfterValidator(_brokers)] = ()
    kafka_prefix: str = Field(default="sureloop.", pattern=r"^[A-Za-z0-9._-]+$")
    kafka_partitions: int = Field(default=12, ge=1)
    kafka_replication: int | None = Field(default=None, ge=1, le=100)
    kafka_min_in_sync: int | None = Field(default=None, ge=1, le=100)
    kafka_retention_hours: float = Field(default=24, ge=1, le=10**6)
    kafka_security_protocol: KafkaProtocol | None = None
    kafka_sasl_mechanism: SaslMechanism = "SCRAM-SHA-512"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_cert_file: Path | None = None
    kafka_key_file: Path | None = None
    ca_file: Annotated[Path, AfterValidator(_authorities)] | None = None

    storage_url: str | None = Field(default=None, pattern=r"^https?://")
    service_secret: SecretStr | None = None
    s3_url: str | None = Field(default=None, pattern=r"^https?://")
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_bucket: str = "sureloop"
    s3_region: str = "us-east-1"
    s3_public_url: str | None = Field(default=None, pattern=r"^https?://")
    public_url: str | None = Field(default=None, pattern=r"^https?://")
    inline_result_bytes: int = Field(default=32_768, ge=0, le=256 * 1024)
    image_pixels: int = Field(default=1_000_000, ge=10_000)
    image_concurrency: int = Field(default=20, ge=1)
    link_seconds: Seconds = 3600
    upload_seconds: Seconds = 86_400

    asr_url: HttpUrl | None = None
    asr_engine: Literal["dashscope", "local"] | None = None
    asr_model: str | None = None
    asr_base_url: Annotated[str, _url("wss", "ws", "https", "http")] | None = None
    asr_sessions: int | None = Field(default=None, ge=1)
    asr_sessions_per_user: int = Field(default=3, ge=1)
    asr_idle_seconds: Seconds = 30

    jwt_secret: SecretStr | None = None
    jwks_url: HttpUrl | None = None
    jwt_audience: Words = ()
    jwt_issuer: Words = ()
    jwt_scopes_claim: Annotated[Words, Field(min_length=1)] = ("scope", "scp")
    default_scopes: Words = ()
    default_timezone: Timezone = "UTC"
    default_locale: Locale = "en"
    cors_origins: Words = ()
    runs_per_minute: int = Field(default=120, ge=0)

    accept_seconds: Seconds = 10
    keep_alive_seconds: Seconds = 15
    lease_seconds: Seconds = 6
    call_allowance_seconds: Seconds = 30
    drain_seconds: Seconds = 20
    log_level: LogLevel = "info"
    log_format: Literal["json", "text"] | None = None
    log_content: bool | None = None

    def unsafe(self) -> list[Unsafe]:
        secrets = {"SURELOOP_JWT_SECRET": self.jwt_secret, "SURELOOP_SERVICE_SECRET": self.service_secret}
        key_set = open_key_set(self.jwt_audience, self.jwt_issuer) if self.jwks_url else ()
        return [*weak_secrets(secrets), *key_set]


def load_settings() -> Settings:
    settings = read_settings()
    if unsafe := settings.unsafe():
        raise SetupError("\n".join(f"{what} {remedy}" for what, remedy in unsafe))
    return settings


def read_settings() -> Settings:
    """Even unsafe ones, for a command that reports on them."""
    try:
        exact = load_env_file(Path(".env"))
    except ValueError as error:
        raise SetupError(str(error)) from None
    _warn_of_typos()
    # A file's name is opened as the bytes that the environment has.
    given: dict[str, Any] = {
        name: exact[variable]
        for name in Settings.model_fields
        if (variable := f"SURELOOP_{name.upper()}") in exact and not name.endswith("_file")
    }
    try:
        return Settings(**given)
    except ValidationError as invalid:
        # Pydantic's own text would quote the values, which may be secrets.
        problems = [
            f"SURELOOP_{str(error['loc'][0]).upper()}: {error['msg'].removeprefix('Value error, ')}"
            for error in invalid.errors()
        ]
        raise SetupError("\n".join(problems)) from None


def _warn_of_typos() -> None:
    """Only near misses: Kubernetes, for one, sets many variables with our prefix."""
    for variable in os.environ:
        name = variable.lower().removeprefix("sureloop_")
        if name != variable.lower() and name not in Settings.model_fields:
            for meant in difflib.get_close_matches(name, Settings.model_fields, n=1, cutoff=0.8):
                logger.warning("%s is not a setting. Did you mean SURELOOP_%s?", variable, meant.upper())
