"""Taking secrets and personal details out of a case.

Each is replaced by the same stand-in wherever it occurs, so that calls still match their results.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sureloop_platform.cases.steps import Json

# Under these keys is what people, models and tools wrote. The other keys name tools, agents and states.
_WRITTEN = {
    *("user", "model", "opens", "payload", "heard", "summary", "staff", "text", "reason", "note", "notes"),
    *("arguments", "edited", "result", "for_model", "state", "message", "refusal", "choices", "card"),
    *("name", "claims", "input", "app_data", "pages", "error", "description", "caption"),
}
_SECRET_KEY = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|authorization|cookie|(?:api|secret|private|access)[_-]?key)$",
    re.IGNORECASE,
)
_NOT_SECRET_KEY = re.compile(r"page|next|cursor|sync", re.IGNORECASE)
# JSON inside a text, as a frontend's `context` is.
_QUOTED_PAIR = re.compile(r'"([\w-]{1,64})"\s{0,9}:\s{0,9}"((?:[^"\\]|\\.)++)"')
_SECRETS = re.compile(
    r"""eyJ[\w-]{8,}+\.[\w-]++\.[\w-]*+
    | (?<![\w-])(?:sk|rk|whsec|ghp|gho|github_pat|xox[abp])[-_][\w+/=-]{16,}+
    | \b(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{35,}+)
    | -----BEGIN[A-Z\ ]{1,20}PRIVATE\ KEY-----(?s:.*?)(?:-----END[A-Z\ ]{1,40}-----|\Z)
    | (?<=Bearer\ )[\w.~+/=-]{16,}+
    | (?<=/v1/callbacks/)[\w.-]++
    | (?P<user>://[^\s/:@"]{0,64}:)[^\s/@"]{1,256}+(?=@)
    | (?P<before>[?&;](?i:[\w-]{0,20}(?:signature|token|credential|secret|key)|sig)=)[^&\s"'<>)\\]++""",
    re.VERBOSE | re.ASCII,
)
_EMAIL = re.compile(
    r"(?<![\wÀ-ž.+-])[\wÀ-ž.+'-]++(?:@|%40)(?:[\wÀ-ž-]++\.)+[a-z]{2,}", re.IGNORECASE | re.ASCII
)
# Between the words of a name, also in a link or a file's name.
_GAP = r"(?:[\s_+.-]|%20){1,4}"
_PHONE = re.compile(
    r"""(?<![\w.:/-])(?:
        \+\d(?:[\ ().-]{0,2}\d){6,14}
        | (?:1[\ .-])?(?:\(\d{3}\)\ ?|\d{3}[\ .-])\d{3}[\ .-]\d{4}
        | 1[3-9]\d(?:[\ -]?\d{4}){2}
        | 0[1-9](?:[\ /-]?\d){8,10}
    )(?![\w:-]|\.\d)""",
    re.VERBOSE | re.ASCII,
)


def without_secrets(case: Json) -> Json:
    """Tokens, keys, and the signatures of links."""
    named = sorted(set(_named_secrets({**case, "tools": None})), key=len, reverse=True)
    secret = _StandIns("removed-{}")
    # A short one may well be a part of some other word.
    forms = (re.escape(it) if len(it) >= 6 else rf"(?<!\w){re.escape(it)}(?!\w)" for it in named)
    known = re.compile("|".join(forms) or r"(?!)", re.ASCII)

    def replaced(found: re.Match[str]) -> str:
        kept = found["before"] or found["user"] or ""
        return kept + secret(found[0].removeprefix(kept))

    def cleaned(text: str) -> str:
        return known.sub(lambda it: secret(it[0]), _SECRETS.sub(replaced, text))

    return dict(_changed(case, cleaned, is_written=False))


def without_details(case: Json, names: Sequence[str], *, contacts: bool) -> Json:
    """`contacts` are e-mail addresses and phone numbers."""
    email, phone, person = (
        _StandIns("user{}@example.com"),
        _StandIns("+1-202-555-{:04}"),
        _StandIns("Person{}"),
    )
    longest_first = sorted(filter(None, map(str.strip, names)), key=len, reverse=True)
    # Chinese has no spaces, so only a Latin letter or a digit makes a name part of another word.
    either = "|".join(_GAP.join(map(re.escape, it.split())) for it in longest_first) or r"(?!)"
    name = re.compile(rf"(?:(?<![a-zà-ž0-9])|(?<=%20)|(?<=\\n))(?:{either})(?![a-zà-ž0-9])", re.IGNORECASE)

    def masked(text: str) -> str:
        if contacts:
            text = _EMAIL.sub(lambda it: email(it[0].lower().replace("%40", "@")), text)
            text = _PHONE.sub(lambda it: phone(re.sub(r"\D", "", it[0])[-10:]), text)
        return name.sub(lambda it: person(re.sub(_GAP, " ", it[0].lower())), text)

    return dict(_changed(case, masked, is_written=False))


class _StandIns:
    def __init__(self, form: str) -> None:
        self._form = form
        self._numbers: dict[str, int] = {}

    def __call__(self, value: str) -> str:
        return self._form.format(self._numbers.setdefault(value, len(self._numbers) + 1))


def _named_secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _named_secrets(item, inner)
    elif isinstance(value, list):
        for item in value:
            yield from _named_secrets(item, key)
    elif isinstance(value, str):
        shortest = 4 if "pass" in key.lower() else 6
        if len(value) >= shortest and _SECRET_KEY.search(key) and not _NOT_SECRET_KEY.search(key):
            yield value
        for inner, item in _QUOTED_PAIR.findall(value):
            yield from _named_secrets(item, inner)


def _changed(value: Any, change: Callable[[str], str], *, is_written: bool) -> Any:
    if isinstance(value, list):
        return [_changed(item, change, is_written=is_written) for item in value]
    if not isinstance(value, dict):
        return change(value) if is_written and isinstance(value, str) else value
    if is_written:
        return {change(key): _changed(item, change, is_written=True) for key, item in value.items()}
    # A tool's name and schema must stay as its calls have them.
    kept = ("name", "parameters") if "parameters" in value else ("tools",)
    return {
        key: item if key in kept else _changed(item, change, is_written=key in _WRITTEN)
        for key, item in value.items()
    }
