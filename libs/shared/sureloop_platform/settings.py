"""Every setting. Each is read from the environment or `.env`, prefixed with `SURELOOP_`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field, SecretStr

from sureloop.runtime.errors import SetupError
from sureloop.settings import CommonSettings, DatabaseUrl, Seconds, Words, from_environment, url_of
from sureloop_platform.locales import Locale, Timezone
from sureloop_platform.signing import fault_in_secrets
from sureloop_platform.unsafe_settings import Unsafe, open_key_set, weak_secrets

HttpUrl = Annotated[str, url_of("https", "http")]
RedisUrl = Annotated[str, url_of("redis", "rediss", "unix")]
WebhookKind = Literal[
    "run.ended", "approval.requested", "approval.decided", "staff.requested", "thread.deleted", "user.erased"
]


def _webhook_kinds(kinds: tuple[str, ...]) -> tuple[str, ...]:
    if not kinds or not set(kinds) <= set(get_args(WebhookKind)):
        raise ValueError(f"expected some of {', '.join(get_args(WebhookKind))}")
    return kinds


class Settings(CommonSettings):
    model: str | None = None
    model_base_url: HttpUrl | None = None
    model_api_key: SecretStr | None = None
    model_adapter: Literal["auto", "litellm"] = "auto"
    model_concurrency: int = Field(default=1000, ge=1)
    local_model_file: Path | None = None

    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    redis_url: RedisUrl | None = Field(default=None, repr=False)

    service_secret: SecretStr | None = None
    s3_url: str | None = Field(default=None, pattern=r"^https?://")
    s3_access_key: str | None = None
    s3_secret_key: SecretStr | None = None
    s3_role: Literal["web-identity", "container", "instance"] | None = None
    s3_bucket: str = "sureloop"
    s3_region: str | None = None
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
    asr_base_url: Annotated[str, url_of("wss", "ws", "https", "http")] | None = None
    asr_sessions: int | None = Field(default=None, ge=1)
    asr_sessions_per_user: int = Field(default=3, ge=1)
    asr_idle_seconds: Seconds = 30

    jwt_secret: SecretStr | None = None
    jwks_url: HttpUrl | None = None
    jwt_audience: Words = ()
    jwt_issuer: Words = ()
    jwt_scopes_claim: Annotated[Words, Field(min_length=1)] = ("scope", "scp")
    jwt_claims: Words = ()
    jwt_tenant_claim: str | None = None
    default_tenant: str | None = None
    default_scopes: Words = ()
    default_timezone: Timezone = "UTC"
    default_locale: Locale = "en"
    cors_origins: Words = ()
    runs_per_minute: int = Field(default=120, ge=0)
    requests_per_user: int = Field(default=200, ge=1)
    user_tokens_per_day: int | None = Field(default=None, ge=1)
    tenant_tokens_per_day: int | None = Field(default=None, ge=1)
    retention_days: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    schedules_per_user: int = Field(default=100, ge=0)
    schedule_interval_seconds: Seconds = 60

    webhook_url: HttpUrl | None = Field(default=None, repr=False)
    webhook_secret: SecretStr | None = None
    webhook_events: Annotated[Words, AfterValidator(_webhook_kinds)] = get_args(WebhookKind)

    accept_seconds: Seconds = 10
    keep_alive_seconds: Seconds = 15
    call_allowance_seconds: Seconds = 30

    @property
    def webhooks_sent(self) -> tuple[str, ...]:
        return self.webhook_events if self.webhook_url else ()

    def unsafe(self) -> list[Unsafe]:
        secrets = {"SURELOOP_JWT_SECRET": self.jwt_secret, "SURELOOP_SERVICE_SECRET": self.service_secret}
        key_set = open_key_set(self.jwt_audience, self.jwt_issuer) if self.jwks_url else ()
        # A missing one stops only the loop, since services that share the address must not need it.
        weak = self.webhook_secret and self.fault_in_webhook_secret()
        return [*weak_secrets(secrets), *key_set, *([weak] if weak else [])]

    def fault_in_webhook_secret(self) -> Unsafe | None:
        given = self.webhook_secret.get_secret_value() if self.webhook_secret else ""
        return fault_in_secrets("SURELOOP_WEBHOOK_SECRET", given, (self.jwt_secret, self.service_secret))


def load_settings() -> Settings:
    settings = from_environment(Settings)
    if unsafe := settings.unsafe():
        raise SetupError("\n".join(f"{what} {remedy}" for what, remedy in unsafe))
    return settings
