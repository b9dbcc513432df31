"""Read an upload's pixels, all of them or none. Only workers import this."""

import io
import re
from dataclasses import dataclass

import pi_heif  # type: ignore[import-untyped]
from PIL import AvifImagePlugin, ExifTags, Image

from sureloop_storage.images.formats import format_of
from sureloop_storage.images.outcomes import ImageRefused
from sureloop_storage.images.sizes import Size, scaled

MAX_SOURCE_PIXELS = 100_000_000
DISPLAY_NAMES = {"HEIF": "HEIC", "WEBP": "WebP"}
# The entry that gives an item of an AVIF file the type "Exif".
AVIF_EXIF_ITEM = re.compile(rb"(infe(?:\x02.{7}|\x03.{9}))Exif", re.DOTALL)
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

Image.MAX_IMAGE_PIXELS = MAX_SOURCE_PIXELS
# The default is a thread for each core, whose stacks would use up a worker's memory on a large machine.
AvifImagePlugin.DEFAULT_MAX_THREADS = 4
pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


@dataclass(frozen=True)
class Decoded:
    pixels: Image.Image
    format: str
    size: Size  # before draft mode, which decodes a JPEG at a fraction of it
    turn: Image.Transpose | None


def decode(data: bytes, max_pixels: int) -> Decoded:
    name = format_of(data)
    try:
        return _read(data, name, max_pixels)
    except (ImageRefused, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise _too_large() from error
    except Exception as error:  # decoders report damage with nearly every type of exception
        raise ImageRefused(
            "corrupt_image",
            f"The {DISPLAY_NAMES.get(name, name)} image is cut short or corrupt, or is a variant that cannot "
            "be read. Send it again, or save a new copy as JPEG or PNG.",
        ) from error


def _read(data: bytes, name: str, max_pixels: int) -> Decoded:
    if name == "AVIF":
        # Broken EXIF would stop the decoder, and the container has its own record of the orientation.
        data = AVIF_EXIF_ITEM.sub(rb"\1skip", data)
    picture = _open(data, name)
    if picture.width * picture.height > MAX_SOURCE_PIXELS:
        raise _too_large()
    if name == "JPEG":
        size = picture.size
        return Decoded(_read_jpeg(data, scaled(size, max_pixels)), name, size, _turn(picture))
    picture.load()
    if name == "PNG":
        _check_png(data, picture)
    # libheif has already turned the pixels, and the EXIF tag only repeats what it did.
    return Decoded(picture, name, picture.size, None if name == "HEIF" else _turn(picture))


def _open(data: bytes, name: str) -> Image.Image:
    return Image.open(io.BytesIO(data), formats=[name])


def _check_png(data: bytes, picture: Image.Image) -> None:
    """Loading skips the checksums of the pixel data, and leaves rows black if that data ends early.

    Decoding again onto another colour tells a missing row from a black one.
    """
    _open(data, "PNG").verify()
    # Interlacing stores the odd rows last, so either of the bottom two can be the final one.
    rows = [(0, y, picture.width, y + 1) for y in range(picture.height)[-2:]]
    if any(picture.crop(row).getbbox(alpha_only=False) is None for row in rows):
        again = _open(data, "PNG")
        again.im = Image.new(again.mode, again.size, 255).im
        if any(again.crop(row).tobytes() != picture.crop(row).tobytes() for row in rows):
            raise EOFError("The PNG's data ends before its last row.")


def _read_jpeg(data: bytes, at_least: Size) -> Image.Image:
    """Decode at reduced size, and notice data that stops early but still has an end marker.

    libjpeg paints the rest of such a picture grey without an error. Extra bytes before the marker tell it
    from a picture that really ends in grey: they are ignored after complete data, and drawn otherwise.
    """
    picture, scan_start = _draft(data, at_least)
    corner = picture.crop((picture.width - 1, picture.height - 1, picture.width, picture.height))
    if set(corner.tobytes()) <= {127, 128} and (end := data.find(b"\xff\xd9", scan_start)) > 0:
        extended, _ = _draft(data[:end] + bytes(range(1, 255)) + data[end:], at_least)
        if extended.tobytes() != picture.tobytes():
            raise EOFError("The JPEG's data ends before its last row.")
    return picture


def _draft(data: bytes, at_least: Size) -> tuple[Image.Image, int]:
    file = io.BytesIO(data)
    picture = Image.open(file, formats=["JPEG"])
    scan_start = file.tell()  # past the EXIF thumbnail, which has an end marker of its own
    picture.draft(None, at_least)
    picture.load()
    return picture, scan_start


def _turn(picture: Image.Image) -> Image.Transpose | None:
    try:
        return TURNS.get(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken EXIF says nothing about the pixels
        return None


def _too_large() -> ImageRefused:
    return ImageRefused(
        "image_too_large",
        f"The image has more than {MAX_SOURCE_PIXELS // 10**6} megapixels. Send a smaller copy.",
    )
