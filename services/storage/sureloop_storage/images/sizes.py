"""How large a picture may be when it reaches a model, and where a long one is cut."""

import math
from dataclasses import dataclass

from sureloop_storage.refusals import Refused

# The strictest limits among providers.
MIN_SIDE = 10
MAX_ASPECT = 200
# Some providers shrink a longer side, whatever that does to the text.
LONGEST_PIECE = 1568
MOST_PIECES = 16

# A phone's screen is not yet long.
_LONG_ASPECT = 2.5
# A line of text that one cut runs through is whole in the next piece.
_OVERLAP = 0.06
# How far a long picture is shrunk to need fewer pieces, before its text gets too small.
_LEAST_SCALE = 0.6

Size = tuple[int, int]
Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Plan:
    size: Size
    pieces: int = 1

    def boxes(self, size: Size) -> list[Box]:
        """The pieces of a picture of this size, or of it turned, from its top or left."""
        long = max(size)
        length = long / (1 + (self.pieces - 1) * (1 - _OVERLAP))
        starts = [at * length * (1 - _OVERLAP) for at in range(self.pieces)]
        spans = [(round(start), round(start + length)) for start in starts]
        return [(a, 0, b, size[1]) if size[0] == long else (0, a, size[0], b) for a, b in spans]


def plan(size: Size, max_pixels: int, pages: int = 1) -> Plan:
    """The pages of one file share the pieces."""
    long, short = max(size), min(size)
    if pages > MOST_PIECES:
        raise Refused(
            "image_too_long",
            f"The image has {pages} pages, and a model reads {MOST_PIECES}. Send it in parts.",
        )
    if long <= _LONG_ASPECT * max(short, MIN_SIDE):
        return Plan(scaled(size, max_pixels))
    # As wide as a 16:9 screen may be.
    widest = min(short, math.isqrt(max_pixels * 16 // 9), max_pixels // MIN_SIDE)
    for new_short in range(widest, math.ceil(widest * _LEAST_SCALE) - 1, -1):
        new_long = round(long * new_short / short)
        longest = min(max(LONGEST_PIECE, new_short), max_pixels // max(new_short, MIN_SIDE))
        # One less, since a piece's ends are rounded.
        pieces = 1 if new_long <= longest else 1 + math.ceil((new_long / (longest - 1) - 1) / (1 - _OVERLAP))
        if pieces * pages <= MOST_PIECES:
            return Plan((new_long, new_short) if size[0] == long else (new_short, new_long), pieces)
    raise Refused(
        "image_too_long",
        f"The image, at {size[0]}×{size[1]} pixels, is too long for a model to read. Send it in parts.",
    )


def scaled(size: Size, max_pixels: int) -> Size:
    """The largest size, up to the original, that keeps the aspect and fits the budget."""
    long, short = max(size), min(size)
    new_long = min(long, max_pixels // MIN_SIDE, math.isqrt(max_pixels * long // short))
    new_short = max(1, min(round(short * new_long / long), max_pixels // new_long))
    return (new_long, new_short) if size[0] >= size[1] else (new_short, new_long)


def padded(size: Size) -> Size:
    """The smallest canvas around the size that providers accept."""
    least = max(MIN_SIDE, math.ceil(max(size) / MAX_ASPECT))
    return max(size[0], least), max(size[1], least)
