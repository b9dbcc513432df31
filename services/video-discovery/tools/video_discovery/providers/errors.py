"""How a provider fails. These messages are all our own words: a provider's may echo the API key."""

from sureloop import ToolError


class ProviderError(ToolError):
    """Nothing was learned. The same request may work later."""


class ShutOut(ProviderError):
    """No request will work until somebody mends the key, the balance or the budget."""


class NotPermitted(ProviderError):
    """The key may not use this endpoint, though it may use others."""


class Persisting(ProviderError):
    """It asked for a retry at every try. That may be an outage, or the only answer for this item."""


class Answered(ProviderError):
    """The provider's last word on this request. Asking again would bring the same."""


class Refused(Answered):
    """It objects to what was asked for, such as one id."""


def unrecognised(provider: str, what: str) -> Answered:
    return Answered(f"{provider} sent {what} in a form that this tool does not recognise.")
