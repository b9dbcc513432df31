"""A user's id holds their tenant, so all that is keyed by it keeps tenants apart, in other teams' tables too.

The default tenant's users, and all users where there are no tenants, go by their bare `sub`.
"""

import hashlib
from urllib.parse import quote, unquote

from sureloop.protocol.text import clean_text
from sureloop.protocol.values import RESERVED


def is_name(text: str) -> bool:
    """Of a user or a tenant. Cleaning it could make two of them one, and a reserved one is another's id."""
    return 0 < len(text) <= 255 and text == clean_text(text) and not text.startswith(RESERVED)


def user_id_of(tenant: str, subject: str) -> str:
    """`tenant` is empty for the default one."""
    return f"{RESERVED}{quote(tenant, safe='')}:{subject}" if tenant else subject


def tenant_of(user_id: str) -> str:
    return _parts(user_id)[0]


def subject_of(user_id: str) -> str:
    """How the HTTP API names them."""
    return _parts(user_id)[1]


def account_key(user_id: str) -> str:
    return hashlib.sha256(f"account {user_id}".encode()).hexdigest()[:32]


def pseudonym(user_id: str) -> str:
    """What stands for an erased user. It is an id in the same tenant, and the same after each erasure."""
    return user_id_of(tenant_of(user_id), f"erased-{account_key(user_id)[:12]}")


def _parts(user_id: str) -> tuple[str, str]:
    tenant, colon, subject = user_id.removeprefix(RESERVED).partition(":")
    return (unquote(tenant), subject) if colon and user_id.startswith(RESERVED) else ("", user_id)
