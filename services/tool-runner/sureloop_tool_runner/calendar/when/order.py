"""Puts a text's words together. A word must stand where it has one meaning, or the text is refused."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from .phrase import AM, EXAMPLES, PM, Before, Link, Meaning, Phrase, UnclearTime

Word = tuple[str, Meaning]


def sides(words: Sequence[Word]) -> tuple[Phrase, Phrase | None]:
    """What the words say, and their second half if they are a range."""
    words = _without_prepositions(_with_am_and_pm(words))
    cuts = [at for at, (_, meaning) in enumerate(words) if meaning in ("to", "until")]
    if words and words[-1][1] == "ending":
        words = words[:-1]
        if not cuts:
            words, cuts = [("", "until"), *words], [0]
    if not cuts:
        return _whole(_start(words)), None
    if len(cuts) > 1:
        raise UnclearTime(f"It is not one time or one range. {EXAMPLES}")
    before, cut, after = words[: cuts[0]], words[cuts[0]], words[cuts[0] + 1 :]
    first = Phrase(opening="until") if not before and cut[1] == "until" else _start(before)
    return first, _whole(_joined(after))


def _with_am_and_pm(words: Sequence[Word]) -> list[Word]:
    """Makes "3" and "pm" one word."""
    merged: list[Word] = []
    for text, meaning in words:
        if merged and isinstance(meaning, Phrase) and meaning.parts in ((AM,), (PM,)):
            hour_text, hour = merged[-1]
            if isinstance(hour, Phrase) and hour.said & {"clock", "number"}:
                merged[-1] = (hour_text + text, hour.joined(meaning))
                continue
        merged.append((text, meaning))
    return merged


def _without_prepositions(words: Sequence[Word]) -> list[Word]:
    """A preposition adds nothing only before what it goes with. "In 2:30" is not a time of day."""
    for at, (text, meaning) in enumerate(words):
        if isinstance(meaning, Before):
            next_text, following = words[at + 1] if at + 1 < len(words) else ("", None)
            if not (isinstance(following, Phrase) and following.said & meaning.fields):
                unclear = f"{text} {next_text}".strip()
                raise UnclearTime(f'"{unclear}" is not one time or period. {EXAMPLES}')
    return [word for word in words if not isinstance(word[1], Before)]


def _start(words: Sequence[Word]) -> Phrase:
    """The first side, which may say where a period opens."""
    opening: Link | None = None
    within: Phrase | None = None
    rest: list[Word] = []
    for at, word in enumerate(words):
        if word[1] not in ("from", "since", "onward", "so far"):
            rest.append(word)
            continue
        before = _joined(rest)
        after = _joined([later for later in words[at + 1 :] if isinstance(later[1], Phrase)])
        if word[1] in ("onward", "so far"):
            fits = not after.levels
        elif before.levels:
            # "Tomorrow from 3pm" narrows the day. "Sunday from next week" does no such thing.
            fits = word[1] == "from" and max(before.levels) < min(after.levels, default=0)
            within = before
        else:
            fits = True
        if not fits:
            raise _misplaced(word)
        opening = "since" if opening == "since" or word[1] in ("since", "so far") else "from"
    return replace(_joined(rest), opening=opening, within=within)


def _joined(words: Sequence[Word]) -> Phrase:
    phrases = []
    for word in words:
        if not isinstance(word[1], Phrase):
            raise _misplaced(word)
        phrases.append(word[1])
    for at, phrase in enumerate(phrases):
        # "Friday a week from today" is not a week from Friday.
        if phrase.from_day and any(earlier.has_day for earlier in phrases[:at]):
            raise UnclearTime("It names a day, and then counts from another. Give just one.")
        if phrase.length and phrase.length.days and any(later.levels for later in phrases[at + 1 :]):
            raise UnclearTime(
                f'"{words[at][0]}" could say when it is or how long it lasts. Put a length last.'
            )
    return reduce(Phrase.joined, phrases, Phrase())


def _whole(phrase: Phrase) -> Phrase:
    if not phrase.said:
        raise UnclearTime(f"It is not one time or one range. {EXAMPLES}")
    return phrase


def _misplaced(word: Word) -> UnclearTime:
    return UnclearTime(f'"{word[0]}" has no clear meaning in that place. {EXAMPLES}')
