"""What of a model's text may stream to the user before we have seen the whole reply."""

import re
from collections.abc import Container

from sureloop.protocol.text import clean_text, parse_json
from sureloop_platform.thread.values import Showing

# A stage that may answer begins with this to hand a brief on instead.
HANDOFF = "HANDOFF"
_BRIEF = re.compile(rf"{HANDOFF}|^\W{{0,10}}(?i:hand[- ]?off)\W{{0,4}}[:：]")
# Such a stage's text is held this long, in case a few polite words come before the marker.
_BRIEF_CHARACTERS = 80

# How model families open a call, when a provider fails to parse it out of the text.
_MARKUP = (
    "<tool_call>",
    "<tool_calls>",
    "<function_call>",
    "<function_calls>",
    "<function=",
    "<|tool_call",
    "<|python_tag|>",
    "<｜tool▁call",
    "[TOOL_CALLS]",
)
_BARE_CALL = '{"name":'
_ANY_MARKUP = re.compile("|".join(map(re.escape, _MARKUP)))
# After a closed tag comes JSON, more markup or `name(`; in prose about the tag comes a word.
_AFTER_TAG = re.compile(r"\s*(?:[{\[<`]|[\w.-]+\s*[({<]|$)")


def is_brief(text: str) -> bool:
    return bool(_BRIEF.search(text))


def without_written_call(text: str, tools: Container[str]) -> str:
    """The text up to any call that the model wrote into it. Markup quoted as code is only text."""
    ticks = counted = 0
    for markup in _ANY_MARKUP.finditer(text):
        ticks, counted = ticks + text.count("`", counted, markup.start()), markup.start()
        if not ticks % 2 and (not markup[0].endswith(">") or _AFTER_TAG.match(text, markup.end())):
            return text[: markup.start()]
    return "" if _is_bare_call(text, tools) else text


def _is_bare_call(text: str, tools: Container[str]) -> bool:
    if not _squeeze(text).startswith(_BARE_CALL):
        return False
    try:
        call = parse_json(text)
    except ValueError:
        return False
    return (
        isinstance(call.get("name"), str)
        and call["name"] in tools
        and bool({"arguments", "parameters"} & call.keys())
    )


def _squeeze(text: str) -> str:
    return "".join(text[:200].split())


class Pieces:
    """Text that arrives in pieces, cleaned as it comes. A surrogate pair may straddle two."""

    def __init__(self) -> None:
        self.text = ""
        self._half = ""

    def add(self, piece: str) -> str:
        piece = self._half + piece
        whole = len(piece) - ("\ud800" <= piece[-1:] <= "\udbff")
        added, self._half = clean_text(piece[:whole]), piece[whole:]
        self.text += added
        return added


class Screen:
    """Lets text through once it cannot be the start of a written call or of a brief."""

    def __init__(self, showing: Showing) -> None:
        self._showing = showing
        self._markers = (*_MARKUP, HANDOFF) if showing == "unless_brief" else _MARKUP
        self._openers = re.compile("[" + re.escape("".join(marker[0] for marker in self._markers)) + "]")
        self._shut = showing == "hidden"
        self._ticks = self._counted = 0
        self.passed = 0

    def let_through(self, text: str) -> str:
        """Given all the text so far, return the next part that may be shown."""
        if self._shut or (not self.passed and self._too_early(text)):
            return ""
        start, self.passed = self.passed, self._safe_until(text)
        return text[start : self.passed]

    def _too_early(self, text: str) -> bool:
        if self._showing == "unless_brief" and (len(text) < _BRIEF_CHARACTERS or is_brief(text)):
            return True
        opening = _squeeze(text)
        return _BARE_CALL.startswith(opening) or opening.startswith(_BARE_CALL)

    def _safe_until(self, text: str) -> int:
        for opener in self._openers.finditer(text, self.passed):
            at = opener.start()
            rest = text[at : at + 20]
            if any(marker.startswith(rest) for marker in self._markers):
                return at
            if rest.startswith(self._markers) and (rest[0] == HANDOFF[0] or not self._in_code(text, at)):
                self._shut = True
                return at
        return len(text)

    def _in_code(self, text: str, at: int) -> bool:
        self._ticks, self._counted = self._ticks + text.count("`", self._counted, at), at
        return bool(self._ticks % 2)
