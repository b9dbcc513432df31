"""Reads a text from left to right, always by the longest pattern. Every character must be understood."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from . import chinese, english, numeric, order
from .phrase import EXAMPLES, FILLER, Clock, Phrase, UnclearTime

_PUNCTUATION = str.maketrans("–—−〜’", "---~'")
_RULES = (*numeric.RULES, *english.RULES, *chinese.RULES)
# A match may not stop inside a word or a number: "mon" is not the start of "month", nor "20" of "2027".
_BOUNDARY = r"(?!(?<=[a-z])[a-z])(?!(?<=\d)\d)"


def scan(text: str, *, number_is_hour: bool = False) -> tuple[Phrase, Phrase | None]:
    """What the text says, and its second half if it is a range."""
    first, second = order.sides(list(_words(_normalised(text))))
    if second is not None:
        return _settled(first, second), _settled(second, first)
    if number_is_hour and first.number is not None and first.said == {"number"}:
        return replace(first, number=None, clock=Clock(first.number)), None
    return _settled(first, None), None


@contextmanager
def quoting(text: str) -> Iterator[None]:
    """Names the text in any error, since one call may hold several times."""
    try:
        yield
    except UnclearTime as error:
        raise UnclearTime(f'Cannot use "{text}". {error}') from None


def _normalised(text: str) -> str:
    # NFKC turns full-width digits and punctuation into ASCII.
    text = unicodedata.normalize("NFKC", text).lower().translate(_PUNCTUATION | chinese.SIMPLIFIED)
    return " ".join(text.split())


@cache
def _patterns() -> list[re.Pattern[str]]:
    return [re.compile(f"(?:{pattern}){_BOUNDARY}", re.ASCII) for pattern, _ in _RULES]


def _words(text: str) -> Iterator[order.Word]:
    position = 0
    while position < len(text):
        found = [
            (match, meaning)
            for pattern, (_, meaning) in zip(_patterns(), _RULES, strict=True)
            if (match := pattern.match(text, position))
        ]
        if not found:
            raise UnclearTime(f'"{text[position:]}" was not understood. {EXAMPLES}')
        match, meaning = max(found, key=lambda pair: pair[0].end())
        if meaning is not FILLER:
            yield match[0], meaning(match) if callable(meaning) else meaning
        position = match.end()


def _settled(side: Phrase, other: Phrase | None) -> Phrase:
    """Decides whether a number that stood alone is a day, as in "Jan 5-7", or an hour, as in "2-4"."""
    if side.number is None:
        return side
    rest = replace(side, number=None)
    if other and other.day and Phrase.TIME not in other.levels and not side.parts:
        return rest.joined(Phrase(day=side.number))
    beside_a_time = other is not None and (Phrase.TIME in other.levels or not other.said)
    if beside_a_time or side.parts or side.days_ahead is not None:
        return rest.joined(Phrase(clock=Clock(side.number)))
    raise UnclearTime(f"{side.number} could be an hour or a day. {EXAMPLES}")
