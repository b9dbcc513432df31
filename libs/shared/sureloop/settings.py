"""Every setting. Each is read from the environment or `.env`, prefixed with `SURELOOP_`."""

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from dotenv import load_dotenv
from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy.exc import ArgumentError

from sureloop.database import database_url
from sureloop.regions import Locale, Timezone


class SetupError(Exception):
    """A service cannot start as it is set up. The message says how to mend that."""


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return json.loads(value) if value.lstrip().startswith("[") else re.findall(r"[^\s,]+", value)


def _usable_database(url: str) -> str:
    try:
        database_url(url)
    except ArgumentError:
        raise ValueError("expected a URL such as postgresql://user:password@host/name") from None
    return url


Words = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
DatabaseUrl = Annotated[str, AfterValidator(_usable_database)]
Seconds = Annotated[float, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SURELOOP_",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    model: str | None = None
    model_base_url: str | None = None
    model_api_key: SecretStr | None = None
    model_adapter: Literal["auto", "litellm"] = "auto"
    model_concurrency: int = Field(default=1000, ge=1)
    local_model_file: Path | None = None

    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    tools_database_url: DatabaseUrl | None = Field(default=None, repr=False)
    redis_url: str | None = Field(default=None, repr=False, pattern=r"^(redis|rediss|unix)://")
    kafka_servers: Words = ()
    kafka_prefix: str = Field(default="sureloop.", pattern=r"^[A-Za-z0-9._-]+$")
    kafka_partitions: int = Field(default=12, ge=1)

    jwt_secret: SecretStr | None = None
    jwks_url: str | None = Field(default=None, pattern=r"^https?://")
    jwt_audience: str | None = None
    jwt_issuer: str | None = None
    jwt_scopes_claim: str = "scope"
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
    log_level: Literal["debug", "info", "warning", "error"] = "info"


def load_settings() -> Settings:
    try:
        # Into the environment, because providers' keys and tools' own settings are read from there.
        load_dotenv(".env", encoding="utf-8-sig")
        return Settings()
    except ValidationError as invalid:
        # Pydantic's own text would quote the values, which may be secrets.
        problems = [
            f"SURELOOP_{str(error['loc'][0]).upper()}: {error['msg'].removeprefix('Value error, ')}"
            for error in invalid.errors()
        ]
        raise SetupError("\n".join(problems)) from None
    except UnicodeError:
        raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.") from None
