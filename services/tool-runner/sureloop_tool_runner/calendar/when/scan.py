"""Reads a text from left to right, always by the longest pattern. Every character must be understood."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache

from . import chinese, english, numeric
from .phrase import Clock, Meaning, Phrase, UnclearTime

_PUNCTUATION = str.maketrans("–—−〜’", "---~'")
_EXAMPLES = 'Write only the time, like "tomorrow 3pm", "明天下午3点" or "YYYY-MM-DD HH:MM".'
_RULES = (*numeric.RULES, *english.RULES, *chinese.RULES)
# A match may not stop inside a word or a number: "mon" is not the start of "month", nor "20" of "2027".
_BOUNDARY = r"(?!(?<=[a-z])[a-z])(?!(?<=\d)\d)"


def scan(text: str, *, number_is_hour: bool = False) -> tuple[Phrase, Phrase | None]:
    """What the text says, and its second half if it is a range."""
    sides = [Phrase()]
    for meaning in _meanings(_normalised(text)):
        if isinstance(meaning, Phrase):
            sides[-1] = sides[-1].joined(meaning)
        else:
            sides.append(Phrase())
    if len(sides) > 2 or not sides[-1].said:
        raise UnclearTime(f"It is not one time or one range. {_EXAMPLES}")
    if len(sides) == 1:
        if number_is_hour and (hour := sides[0].number) is not None and sides[0].said == {"number"}:
            return Phrase(clock=Clock(hour)), None
        return _settled(sides[0], None), None
    first, second = sides
    return _settled(first, second), _settled(second, first)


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


def _meanings(text: str) -> Iterator[Meaning]:
    position = 0
    while position < len(text):
        found = [
            (match, meaning)
            for pattern, (_, meaning) in zip(_patterns(), _RULES, strict=True)
            if (match := pattern.match(text, position))
        ]
        if not found:
            raise UnclearTime(f'"{text[position:]}" was not understood. {_EXAMPLES}')
        match, meaning = max(found, key=lambda pair: pair[0].end())
        yield meaning(match) if callable(meaning) else meaning
        position = match.end()


def _settled(side: Phrase, other: Phrase | None) -> Phrase:
    """Decides whether a number that stood alone is a day, as in "Jan 5-7", or an hour, as in "2-4"."""
    if side.number is None:
        return side
    rest = replace(side, number=None)
    if other and other.day and other.number is None and not other.has_time and not side.parts:
        return rest.joined(Phrase(day=side.number))
    if other or side.parts or side.days_ahead is not None:
        return rest.joined(Phrase(clock=Clock(side.number)))
    raise UnclearTime(f"{side.number} could be an hour or a day. {_EXAMPLES}")
