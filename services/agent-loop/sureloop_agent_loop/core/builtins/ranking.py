"""Which of some texts match a query best, by BM25. For the turns of a history and the pages of a document."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sureloop_agent_loop.core.builtins.search_tools import stem
from sureloop_platform.thread.terms import terms_in

_TERMS = 24
_EXCERPT = 600
# A shorter term matches only itself, and not the words that begin with it.
_SHORTEST_STEM = 3
# BM25's usual constants.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# A text that scores under this share of the best has only common words in common with the query.
_RELEVANT = 0.4


@dataclass(frozen=True)
class Match:
    index: int
    # Of each term.
    weights: Mapping[str, float]

    def excerpt(self, text: str) -> str:
        def worth(start: int) -> float:
            words = Counter(terms_in(text[start : start + _EXCERPT]))
            return sum(weight for term, weight in self.weights.items() if _count(term, words))

        start = max(range(0, max(1, len(text) - _EXCERPT // 2), _EXCERPT // 2), key=worth)
        return "…" * (start > 0) + text[start : start + _EXCERPT] + "…" * (start + _EXCERPT < len(text))


def terms_of(query: str) -> list[str]:
    return list(dict.fromkeys(map(stem, terms_in(query, for_query=True))))[:_TERMS]


def rarity(having: int, total: int) -> float:
    return math.log(1 + (total - having + 0.5) / (having + 0.5))


def best_matches(texts: Sequence[str], terms: Sequence[str], most: int) -> list[Match]:
    """Of two that match alike, the earlier comes first."""
    counts, lengths = [], []
    for words in map(Counter, map(terms_in, texts)):
        counts.append({term: n for term in terms if (n := _count(term, words))})
        lengths.append(words.total())
    texts_with = Counter(term for own in counts for term in own)
    weights = {term: rarity(n, len(texts)) for term, n in texts_with.items()}
    total = sum(lengths)

    def score(index: int) -> float:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[index] * len(texts) / total)
        return sum(weights[term] * n / (n + damping) for term, n in counts[index].items())

    best = sorted((index for index, own in enumerate(counts) if own), key=score, reverse=True)[:most]
    return [Match(index, weights) for index in best if score(index) >= _RELEVANT * score(best[0])]


def _count(term: str, words: Counter[str]) -> int:
    """A number matches only itself too."""
    is_exact = term.isdigit() or (term.isascii() and len(term) < _SHORTEST_STEM)
    return words[term] if is_exact else sum(n for word, n in words.items() if word.startswith(term))
