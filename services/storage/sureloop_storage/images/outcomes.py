"""What becomes of an image."""

from dataclasses import dataclass, field

# Providers allow as little as 5 MB, counted after base64 has added a third.
MAX_PIECE_BYTES = 3_000_000
MAX_KEPT_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Image:
    """A file to keep, or one picture for a model. Either way, its size is that of what a model is shown."""

    data: bytes = field(repr=False)
    mime_type: str
    width: int
    height: int
    caption: str = ""  # Which part of its file a picture is, unless it is all of it.
