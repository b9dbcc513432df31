"""What a user has told us about themselves."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from sureloop_gateway.body import Wire
from sureloop_platform.locales import Locale, Timezone
from sureloop_platform.settings import Settings
from sureloop_platform.users.accounts import Account


class Profile(Wire):
    model_config = ConfigDict(extra="forbid")

    name: (
        Annotated[str, Field(max_length=100), AfterValidator(lambda name: " ".join(name.split()))] | None
    ) = None
    timezone: Timezone | None = None
    locale: Locale | None = None


def profile_of(account: Account, settings: Settings) -> Profile:
    return Profile.model_construct(
        name=account.name or None,
        timezone=account.timezone or settings.default_timezone,
        locale=account.locale or settings.default_locale,
    )
