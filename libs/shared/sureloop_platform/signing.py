"""The secrets of Standard Webhooks, for those that we receive and those that we send."""

import base64
import re
from collections.abc import Iterable

from pydantic import SecretStr

from sureloop_platform.unsafe_settings import Unsafe, is_placeholder

_GENERATE = "Make one with: echo whsec_$(openssl rand -base64 32)"
_LEAST_BYTES = 24
# The one in the examples of the standard's libraries.
_PUBLISHED = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"


def fault_in_secrets(variable: str, value: str, others: Iterable[SecretStr | None]) -> Unsafe | None:
    """`value` holds one, or while it is being changed, several. `others` are the platform's own secrets."""
    if not value.split():
        return Unsafe(f"{variable} is not set.", _GENERATE)
    ours = {other.get_secret_value() for other in others if other}
    for secret in value.split():
        encoded = secret.removeprefix("whsec_").rstrip("=")
        # The library would skip any other character, and sign with what is left.
        if not re.fullmatch(r"[A-Za-z0-9+/]+", encoded) or len(encoded) % 4 == 1:
            return Unsafe(f"{variable} is not whsec_ followed by base64.", _GENERATE)
        key = base64.b64decode(f"{encoded}==")
        if len(key) < _LEAST_BYTES:
            return Unsafe(f"{variable} holds fewer than {_LEAST_BYTES} bytes.", _GENERATE)
        is_known = encoded == _PUBLISHED or is_placeholder(encoded) or is_placeholder(key.decode("latin-1"))
        if is_known or len(set(key)) < 8:
            return Unsafe(f"{variable} is a placeholder, or easy to guess.", _GENERATE)
        if ours & {secret, secret.removeprefix("whsec_")}:
            return Unsafe(f"{variable} is also a secret of the platform's own.", _GENERATE)
    return None
