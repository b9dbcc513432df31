"""Turns ISO 8601, or a person's own words, into instants. No clock and no I/O: callers pass `now`.

Models are poor at date arithmetic, so they hand over the words and this package does the counting.
`english`, `chinese` and `numeric` are tables of patterns; `scan` applies them, and `order` makes a
`Phrase` of what they find. `booking` and `listing` decide what a phrase means.
"""

from .booking import Span, resolve_end, resolve_move, resolve_new
from .listing import Period, resolve_period
from .phrase import UnclearTime

__all__ = ["Period", "Span", "UnclearTime", "resolve_end", "resolve_move", "resolve_new", "resolve_period"]
