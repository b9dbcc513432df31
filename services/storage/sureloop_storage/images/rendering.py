"""What a model is shown of a file: scaled, upright, opaque, and cut if long. Only workers import this."""

import io
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from PIL import Image

from sureloop_storage.images import outcomes
from sureloop_storage.images.colours import eight_bit, opaque_srgb
from sureloop_storage.images.decoding import Frame
from sureloop_storage.images.outcomes import MAX_PIECE_BYTES
from sureloop_storage.images.sizes import Size, padded, scaled

# These have already lost what PNG would preserve.
CAMERA_FORMATS = ("JPEG", "HEIF")
# Text and flat colour cost about as much in PNG as in JPEG. Photographs cost several times more.
PNG_ALLOWANCE = 2.5
# Providers limit a whole request too, some to 20 MB.
MAX_FILE_BYTES = 8_000_000


def render(frames: Iterable[Frame]) -> Iterator[outcomes.Image]:
    for frame in frames:
        if frame.plan is None:
            continue
        # Scaling comes first, so that every other step works on few pixels.
        picture = eight_bit(frame.pixels).resize(frame.plan.size, Image.Resampling.LANCZOS, reducing_gap=2)
        picture = opaque_srgb(picture, frame.pixels.info.get("icc_profile"))
        if frame.turn is not None:
            picture = picture.transpose(frame.turn)
        boxes = frame.plan.boxes(picture.size)
        max_bytes = min(MAX_PIECE_BYTES, MAX_FILE_BYTES // (len(boxes) * frame.shown))
        for at, box in enumerate(boxes, 1):
            piece = fitted(picture.crop(box), frame.format, max_bytes)
            yield replace(piece, caption=_caption(frame, picture.size, at, len(boxes)))


def _caption(frame: Frame, size: Size, piece: int, pieces: int) -> str:
    said = []
    if frame.count > 1:
        kind = "animation, frame" if frame.is_animated else "page"
        said.append(f"{kind} {frame.number} of {frame.count}")
    if pieces > 1:
        edge = "left" if size[0] > size[1] else "top"
        said.append(f"piece {piece} of {pieces} from the {edge}, which overlaps its neighbours")
    return ", ".join(said)


def fitted(full: Image.Image, source_format: str, max_bytes: int) -> outcomes.Image:
    picture = full
    while len((image := _encode(_on_new_canvas(picture), source_format, max_bytes)).data) > max_bytes:
        max_pixels = math.floor(0.9 * image.width * image.height * max_bytes / len(image.data))
        picture = full.resize(scaled(full.size, max_pixels), Image.Resampling.LANCZOS)
    return image


def _on_new_canvas(picture: Image.Image) -> Image.Image:
    """Pad to a size that providers accept. Only pixels are copied, so no metadata survives."""
    canvas = Image.new("RGB", padded(picture.size), "white")
    canvas.paste(picture, ((canvas.width - picture.width) // 2, (canvas.height - picture.height) // 2))
    return canvas


def _encode(picture: Image.Image, source_format: str, max_bytes: int) -> outcomes.Image:
    # Without chroma subsampling, small coloured text stays legible.
    jpeg = saved(picture, "JPEG", quality=85, subsampling=0)
    if source_format not in CAMERA_FORMATS:
        png = saved(picture, "PNG")
        if len(png) <= min(PNG_ALLOWANCE * len(jpeg), max_bytes):
            return outcomes.Image(png, "image/png", *picture.size)
    return outcomes.Image(jpeg, "image/jpeg", *picture.size)


def saved(picture: Image.Image, format: str, **options: object) -> bytes:
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()
