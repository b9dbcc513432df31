"""Scale, turn and encode decoded pixels. Only workers import this."""

import io
import math

from PIL import Image

from sureloop_storage.images import outcomes
from sureloop_storage.images.colours import eight_bit, opaque_srgb
from sureloop_storage.images.decoding import Decoded
from sureloop_storage.images.sizes import padded, scaled
from sureloop_storage.images.wire import MAX_IMAGE_BYTES

# These have already lost what PNG would preserve.
CAMERA_FORMATS = ("JPEG", "HEIF")
# Text and flat colour cost about as much in PNG as in JPEG. Photographs cost several times more.
PNG_ALLOWANCE = 2.5


def render(source: Decoded, max_pixels: int) -> outcomes.Image:
    full = eight_bit(source.pixels)
    while True:
        size = scaled(source.size, max_pixels)
        # Scaling comes first, so that every other step works on few pixels.
        picture = full.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
        picture = opaque_srgb(picture, source.pixels.info.get("icc_profile"))
        if source.turn is not None:
            picture = picture.transpose(source.turn)
        image = _encode(_on_new_canvas(picture), source.format)
        if len(image.data) <= MAX_IMAGE_BYTES:
            return image
        max_pixels = math.floor(0.9 * image.width * image.height * MAX_IMAGE_BYTES / len(image.data))


def _on_new_canvas(picture: Image.Image) -> Image.Image:
    """Pad to a size that providers accept. Only pixels are copied, so no metadata survives."""
    canvas = Image.new("RGB", padded(picture.size), "white")
    canvas.paste(picture, ((canvas.width - picture.width) // 2, (canvas.height - picture.height) // 2))
    return canvas


def _encode(picture: Image.Image, source_format: str) -> outcomes.Image:
    # Without chroma subsampling, small coloured text stays legible.
    jpeg = _saved(picture, "JPEG", quality=85, subsampling=0)
    if source_format not in CAMERA_FORMATS:
        png = _saved(picture, "PNG")
        if len(png) <= min(PNG_ALLOWANCE * len(jpeg), MAX_IMAGE_BYTES):
            return outcomes.Image(png, "image/png", *picture.size)
    return outcomes.Image(jpeg, "image/jpeg", *picture.size)


def _saved(picture: Image.Image, format: str, **options: int) -> bytes:
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()
