"""Recognise the accepted formats by their first bytes. Declared types and file names are often wrong."""

import re

from sureloop_storage.refusals import Refused

# The keys are the names of Pillow's decoders.
SIGNATURES = {
    "JPEG": re.compile(rb"\xff\xd8\xff"),
    "PNG": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "GIF": re.compile(rb"GIF8[79]a"),
    "WEBP": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
    # Text can start with "BM" too, so the second header must have one of its known lengths.
    "BMP": re.compile(rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", re.DOTALL),
    "TIFF": re.compile(rb"II[*+]\0|MM\0[*+]"),
}
AVIF_BRANDS = {b"avif", b"avis"}
HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1"}
_MIME_TYPES = {name: f"image/{name.lower()}" for name in (*SIGNATURES, "AVIF")} | {"HEIF": "image/heic"}
MIME_TYPES = frozenset({*_MIME_TYPES.values(), "image/jpg", "image/heif"})


def mime_type_of(format: str) -> str:
    return _MIME_TYPES[format]


def looks_like_image(data: bytes) -> bool:
    """Whether the data starts like an accepted format. It may still be damaged."""
    return _sniff(data) is not None


def format_of(data: bytes) -> str:
    """Name the one decoder that may read the data, or refuse it."""
    if not data:
        raise Refused("empty_file", "The file is empty. Choose the image again and resend it.")
    if name := _sniff(data):
        return name
    raise Refused(
        "not_an_image",
        "The file is not an image in a supported format. Send JPEG, PNG, WebP, GIF, HEIC, AVIF, BMP or TIFF.",
    )


def _sniff(data: bytes) -> str | None:
    if data[4:8] != b"ftyp":
        return next((name for name, signature in SIGNATURES.items() if signature.match(data)), None)
    # HEIC, AVIF and videos share a container. Its main brand may be generic, with the codec listed after.
    if data[8:12] not in AVIF_BRANDS | HEIF_BRANDS:
        return None
    end = min(int.from_bytes(data[:4]), 256)
    brands = {data[start : start + 4] for start in (8, *range(16, end, 4))}
    return "AVIF" if brands & AVIF_BRANDS else "HEIF"
