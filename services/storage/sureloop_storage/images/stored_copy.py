"""What is kept of a file: every frame at full size, with its transparency. Only workers import this."""

from collections.abc import Iterable, Iterator

from PIL import Image

from sureloop_storage.images import outcomes
from sureloop_storage.images.colours import whole_srgb
from sureloop_storage.images.decoding import MAX_SOURCE_PIXELS, Frame, decode, too_large
from sureloop_storage.images.formats import format_of, mime_type_of
from sureloop_storage.images.outcomes import MAX_KEPT_BYTES
from sureloop_storage.images.rendering import CAMERA_FORMATS, saved
from sureloop_storage.images.sizes import Size
from sureloop_storage.refusals import Refused

_LOSSY_FORMATS = (*CAMERA_FORMATS, "AVIF")
_SIDEWAYS = {Image.Transpose[name] for name in ("TRANSPOSE", "TRANSVERSE", "ROTATE_90", "ROTATE_270")}


def inspected(data: bytes, max_pixels: int) -> outcomes.Image:
    """For a file that is kept as it is, so its bytes need not come back."""
    sizes = [size for frame in decode(data, max_pixels) for size in _shown(frame)]
    return outcomes.Image(b"", mime_type_of(format_of(data)), *_stacked(sizes))


def cleaned(data: bytes, max_pixels: int) -> outcomes.Image:
    """A copy that is upright and has no metadata, such as where it was taken."""
    if format_of(data) == "GIF" and not _gif_has_metadata(data, max_pixels):
        return inspected(data, max_pixels)
    pictures, sizes, frames, pixels = [], [], [], 0
    for frame in decode(data, max_pixels, full_size=True):
        if (pixels := pixels + frame.pixels.width * frame.pixels.height) > MAX_SOURCE_PIXELS:
            raise too_large()
        picture = whole_srgb(frame.pixels)
        pictures.append(picture if frame.turn is None else picture.transpose(frame.turn))
        sizes += _shown(frame)
        frames.append(frame)
    for format, copy in _copies(pictures, frames):
        if len(copy) <= MAX_KEPT_BYTES:
            return outcomes.Image(copy, mime_type_of(format), *_stacked(sizes))
    raise Refused(
        "image_too_large",
        f"The image takes over {MAX_KEPT_BYTES >> 20} MiB once converted. Send a smaller copy.",
    )


def _gif_has_metadata(data: bytes, max_pixels: int) -> bool:
    """A GIF has no other way to hold any, and is not turned or colour-managed."""
    return b"XMP DataXMP" in data or any("comment" in frame.pixels.info for frame in decode(data, max_pixels))


def _copies(pictures: list[Image.Image], frames: list[Frame]) -> Iterator[tuple[str, bytes]]:
    """The most faithful first."""
    first, *rest = pictures
    source = frames[0].format
    if frames[0].is_animated:
        timing = {"duration": [frame.milliseconds for frame in frames], "loop": frames[0].loops}
        for lossless in (False,) if source in ("WEBP", "AVIF") else (True, False):
            options = {"lossless": lossless, "quality": 90, "method": 0, **timing}
            yield "WEBP", saved(first, "WEBP", save_all=True, append_images=rest, **options)
        return
    if rest or first.mode in ("I", "F"):
        yield (
            "TIFF",
            saved(first, "TIFF", save_all=True, append_images=rest, compression="tiff_adobe_deflate"),
        )
    elif source not in _LOSSY_FORMATS or first.mode not in ("RGB", "L"):
        yield "PNG", saved(first, "PNG", compress_level=3)
    if not all(picture.mode in ("RGB", "L") for picture in pictures):
        return
    for quality in (92, 80):
        if rest:
            options = {"compression": "jpeg", "quality": quality}
            yield "TIFF", saved(first, "TIFF", save_all=True, append_images=rest, **options)
        else:
            yield "JPEG", saved(first, "JPEG", quality=quality, subsampling=0)


def _shown(frame: Frame) -> list[Size]:
    if frame.plan is None:
        return []
    return [frame.plan.size[::-1] if frame.turn in _SIDEWAYS else frame.plan.size]


def _stacked(sizes: Iterable[Size]) -> Size:
    widths, heights = zip(*sizes, strict=True)
    return max(widths), sum(heights)
