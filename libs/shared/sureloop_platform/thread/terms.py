"""The terms by which a text is found. Neither database parts Chinese into words."""

import re
import unicodedata
from collections.abc import Iterator

_LONGEST_TERM = 40
# Scripts that are written without spaces: Thai to Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
# Their vowel signs are parts of words, but no letters to `re`.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_RUN = re.compile(rf"([{_UNSPACED}]+)|((?:(?![{_UNSPACED}])[^\W_]|[{_INDIC}])+)")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")


def terms_in(words: str, *, for_query: bool = False) -> Iterator[str]:
    """Without case or accents. Text without spaces gives each pair of characters."""
    plain = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", words))).casefold()
    for unspaced, word in (run.groups("") for run in _RUN.finditer(plain)):
        # A run's last character stands alone too, so that a query of one character finds it.
        starts = range(len(unspaced) - (for_query and len(unspaced) > 1))
        yield from [word[:_LONGEST_TERM]] if word else (unspaced[at : at + 2] for at in starts)
