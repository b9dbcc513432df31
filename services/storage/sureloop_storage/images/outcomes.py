"""What becomes of an upload: a picture, or a refusal."""

from dataclasses import dataclass, field
from typing import Literal

Code = Literal["empty_file", "not_an_image", "corrupt_image", "image_too_large", "decoder_failed"]


@dataclass(frozen=True)
class Image:
    """An upright, opaque sRGB picture without metadata, as JPEG or PNG."""

    data: bytes = field(repr=False)
    mime_type: str
    width: int
    height: int


class ImageRefused(Exception):
    """The upload cannot be used. The message is written for the person who sent it."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
