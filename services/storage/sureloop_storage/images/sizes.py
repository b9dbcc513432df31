"""How large a picture may be when it reaches a model."""

import math

# The strictest limits among providers.
MIN_SIDE = 10
MAX_ASPECT = 200
# The most that the JPEG encoder accepts.
MAX_SIDE = 65_500

Size = tuple[int, int]


def scaled(size: Size, max_pixels: int) -> Size:
    """The largest size, up to the original, that keeps the aspect and fits the budget once padded."""
    long, short = max(size), min(size)
    thickest_strip = max(MIN_SIDE, math.isqrt(max_pixels // MAX_ASPECT))
    longest = min(thickest_strip * MAX_ASPECT, max_pixels // MIN_SIDE, MAX_SIDE)
    new_long = min(long, longest, math.isqrt(max_pixels * long // short))
    new_short = max(1, min(round(short * new_long / long), max_pixels // new_long))
    return (new_long, new_short) if size[0] >= size[1] else (new_short, new_long)


def padded(size: Size) -> Size:
    """The smallest canvas around the size that providers accept."""
    least = max(MIN_SIDE, math.ceil(max(size) / MAX_ASPECT))
    return max(size[0], least), max(size[1], least)
