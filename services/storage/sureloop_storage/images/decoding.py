"""Read an upload's pixels, all of them or none. Only workers import this."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

import pi_heif  # type: ignore[import-untyped]
from PIL import AvifImagePlugin, ExifTags, Image

from sureloop_storage.images.formats import format_of
from sureloop_storage.images.sizes import Plan, Size, plan
from sureloop_storage.refusals import Refused

MAX_SOURCE_PIXELS = 100_000_000
MOST_FRAMES_SHOWN = 4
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
class Frame:
    """A still picture, a page, or a frame of an animation. The next one overwrites its pixels."""

    pixels: Image.Image
    format: str
    turn: Image.Transpose | None
    plan: Plan | None  # None if a model is not shown it
    number: int = 1
    count: int = 1
    shown: int = 1  # how many of that count a model is shown
    is_animated: bool = False
    milliseconds: int = 0
    loops: int = 1  # 0 is for ever


def decode(data: bytes, max_pixels: int, *, full_size: bool = False) -> Iterator[Frame]:
    """Without `full_size`, a JPEG is decoded at no more than a model needs, which is much quicker."""
    name = format_of(data)
    try:
        yield from _read(data, name, max_pixels, full_size)
    except (Refused, MemoryError):
        raise
    except Image.DecompressionBombError as error:
        raise too_large() from error
    except Exception as error:  # decoders report damage with nearly every type of exception
        raise Refused(
            "corrupt_image",
            f"The {DISPLAY_NAMES.get(name, name)} image is cut short or corrupt, or is a variant that cannot "
            "be read. Send it again, or save a new copy as JPEG or PNG.",
        ) from error


def _read(data: bytes, name: str, max_pixels: int, full_size: bool) -> Iterator[Frame]:
    if name == "AVIF":
        # Broken EXIF would stop the decoder, and the container has its own record of the orientation.
        data = AVIF_EXIF_ITEM.sub(rb"\1skip", data)
    picture = _open(data, name)
    if name == "JPEG":
        # The further pictures in a phone's JPEG are previews, and maps of depth or brightness.
        its_plan = plan(_checked_size(picture), max_pixels)
        pixels = _read_jpeg(data, picture.size if full_size else its_plan.size)
        yield Frame(pixels, name, _turn(picture), its_plan)
        return
    indexes = _pages(picture) if name == "TIFF" else range(getattr(picture, "n_frames", 1))
    count = len(indexes)
    is_animated = count > 1 and name not in ("TIFF", "HEIF")
    shown = min(count, MOST_FRAMES_SHOWN) if is_animated else count
    chosen = {round(at * (count - 1) / max(1, shown - 1)) for at in range(shown)}
    for at, index in enumerate(indexes):
        picture.seek(index)
        _checked_size(picture)
        picture.load()
        if name == "PNG" and not at:
            _check_png(data, picture)
        yield Frame(
            picture,
            name,
            # libheif has already turned the pixels, and the EXIF tag only repeats what it did.
            None if name == "HEIF" else _turn(picture),
            plan(picture.size, max_pixels, shown) if at in chosen else None,
            number=at + 1,
            count=count,
            shown=shown,
            is_animated=is_animated,
            milliseconds=round(picture.info.get("duration", 0)),
            loops=picture.info.get("loop", 0 if name == "AVIF" else 1),
        )


def _checked_size(picture: Image.Image) -> Size:
    if picture.width * picture.height > MAX_SOURCE_PIXELS:
        raise too_large()
    return picture.size


def _pages(picture: Image.Image) -> list[int]:
    """A TIFF's pictures, less those that it marks as previews of another."""
    pages = []
    for index in range(getattr(picture, "n_frames", 1)):
        picture.seek(index)
        if not picture.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:
            pages.append(index)
    if not pages:
        raise Refused(
            "not_an_image",
            "Only a preview can be read from this file, as from a camera's raw one. Send a JPEG.",
        )
    return pages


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


def too_large() -> Refused:
    return Refused(
        "image_too_large",
        f"The image has more than {MAX_SOURCE_PIXELS // 10**6} megapixels in all. Send a smaller copy.",
    )
