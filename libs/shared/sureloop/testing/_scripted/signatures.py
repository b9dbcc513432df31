"""Opaque values that only one model family accepts back, and only beside what they were issued for.

They are checksums, so that any scripted model can check one without having issued it.
"""

import base64
import hashlib
import json
from typing import Literal
from uuid import uuid4

Family = Literal["claude", "gemini", "openai"]

# Google documents these for calls that Gemini did not make. Clients send them plain or as base64.
_PLACEHOLDERS = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")
GEMINI_PLACEHOLDERS = {
    text.decode() for placeholder in _PLACEHOLDERS for text in (placeholder, base64.b64encode(placeholder))
}


def sign(family: Family, subject: str = "", salt: str = "") -> str:
    """`salt` is 16 hex digits that a rule can read back, to learn where the signature was issued."""
    return _signature(salt or uuid4().hex[:16], family, subject)


def salt_of(signature: str) -> str:
    return signature[:16]


def is_signed(value: object, family: Family, subject: str = "") -> bool:
    if not isinstance(value, str):
        return False
    if family == "gemini" and value in GEMINI_PLACEHOLDERS:
        return True
    return value == _signature(salt_of(value), family, subject)


def _signature(salt: str, family: Family, subject: str) -> str:
    # Eighty hex digits are also valid base64, which Google's clients decode and encode again.
    return salt + hashlib.sha256(json.dumps([salt, family, subject]).encode()).hexdigest()
