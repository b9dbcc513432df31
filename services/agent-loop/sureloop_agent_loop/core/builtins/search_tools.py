"""Finding tools by words, in English or Chinese, for the built-in `search_tools`."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from sureloop.protocol.values import ToolSpec

SEARCH_TOOLS = ToolSpec(
    name="search_tools",
    description=(
        "You have more tools than are listed. Find them here before you say that something cannot be done. "
        "You can then call those that were found."
    ),
    parameters={
        "type": "object",
        "properties": {
            "query": {
                "type": "string",
                "maxLength": 1000,
                "description": "A few words on what the tool does, or its name or toolset.",
            }
        },
        "required": ["query"],
        "additionalProperties": False,
    },
    effect="read",
    approval="never",
)

_SEARCHED_CHARACTERS = 2000
# What a match counts for, by where it is.
_IN_NAME, _IN_TOOLSET, _IN_DESCRIPTION = 3, 2, 1
# A match that scores under this share of the best has only a common word in common with the query.
_RELEVANT = 0.3
_HAN = "\u3400-\u9fff"
_TERM = re.compile(rf"([{_HAN}]+)|[^\W_{_HAN}]+")
_CAMEL_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ENDING = re.compile(r"(?<=...)(?:ing|ion|ed|(?<!s)s|[eiy]){1,4}$")


@dataclass(frozen=True)
class Listing:
    toolset: str
    name: str
    description: str


def ranked(query: str, listings: Sequence[Listing]) -> list[str]:
    """The names of the tools that match, the best first. A rare word counts for more than a common one."""
    terms = _terms(query)
    matches = [{t: weights[t] for t in terms if t in weights} for weights in map(_weights, listings)]
    tools_with = Counter(term for match in matches for term in match)
    rarity = {term: math.log(1 + len(listings) / count) for term, count in tools_with.items()}
    scores = {
        listing.name: sum(weight * rarity[term] for term, weight in sorted(match.items()))
        for listing, match in zip(listings, matches, strict=True)
        if match
    }
    spelt_out = set(re.findall(r"[\w-]+", query, re.ASCII))
    threshold = _RELEVANT * max(scores.values(), default=0)
    relevant = [name for name, score in scores.items() if score >= threshold or name in spelt_out]
    return sorted(relevant, key=lambda name: (name not in spelt_out, -scores[name], len(name)))


@lru_cache(maxsize=4096)
def _weights(listing: Listing) -> Counter[str]:
    weights: Counter[str] = Counter()
    for text, weight in (
        (listing.name, _IN_NAME),
        (listing.toolset, _IN_TOOLSET),
        (listing.description, _IN_DESCRIPTION),
    ):
        weights.update(dict.fromkeys(_terms(text), weight))
    return weights


def listing_of(toolset: str, name: str, description: str) -> Listing:
    return Listing(toolset, name, description[:_SEARCHED_CHARACTERS])


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def _terms(text: str) -> set[str]:
    """Words without their endings. Chinese has no spaces, so it gives its characters and their pairs."""
    text = unicodedata.normalize("NFKC", text)
    terms: set[str] = set()
    # Both ways, so that "github" finds GitHub, and "map" finds showMap.
    for found in _TERM.finditer(f"{text} {_CAMEL_CASE.sub(' ', text)}".casefold()):
        if han := found[1]:
            terms.update(han, map("".join, pairwise(han)))
        else:
            terms.add(stem(found[0]))
    return terms
