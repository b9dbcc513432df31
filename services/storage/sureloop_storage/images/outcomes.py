"""What becomes of an upload: a picture, or a refusal."""

from dataclasses import dataclass, field
from typing import Literal

Code = Literal[
    "empty_file", "not_an_image", "corrupt_image", "image_too_large", "image_too_long", "decoder_failed"
]


@dataclass(frozen=True)
class Image:
    """A file to keep, or one picture for a model. Either way, its size is that of what a model is shown."""

    data: bytes = field(repr=False)
    mime_type: str
    width: int
    height: int
    caption: str = ""  # Which part of its file a picture is, unless it is all of it.


class ImageRefused(Exception):
    """The upload cannot be used. The message is written for the person who sent it."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
