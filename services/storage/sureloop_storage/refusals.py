"""Why a decoder gives nothing for an upload."""

from typing import Literal

Code = Literal[
    "empty_file",
    "not_an_image",
    "corrupt_image",
    "image_too_large",
    "image_too_long",
    "corrupt_document",
    "encrypted_document",
    "document_too_large",
    "unknown_encoding",
    "decoder_failed",
]


class Refused(Exception):
    """The upload cannot be used. The message is written for the person who sent it."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
