"""Bring any pixel format to sRGB. Only workers import this."""

import contextlib
import io
from typing import cast

from PIL import Image, ImageChops, ImageCms, ImageFilter

# Grey levels to put behind transparent areas, the most natural first.
BACKDROPS = (255, 0, 128, 192, 64)
# The further a level's distance from the backdrop falls short of this, the harder it is to read.
GOOD_CONTRAST = 96


def eight_bit(picture: Image.Image) -> Image.Image:
    """Return L, RGB or CMYK, or La or RGBa: premultiplied, so scaling cannot bleed hidden colours."""
    if picture.mode.startswith("I;16"):
        picture = _from_sixteen_bits(picture)
    elif picture.mode in ("I", "F"):
        picture = _stretched(picture)
    grey = picture.mode in ("1", "L", "LA")
    if picture.mode != "LAB" and picture.has_transparency_data:
        return _in_mode(picture, "LA" if grey else "RGBA").convert("La" if grey else "RGBa")
    return picture if picture.mode == "CMYK" else _in_mode(picture, "L" if grey else "RGB")


def opaque_srgb(picture: Image.Image, profile: object) -> Image.Image:
    """Finish what `eight_bit` returned, given the upload's ICC profile."""
    if picture.mode not in ("La", "RGBa"):
        return _srgb(picture, profile)
    picture = picture.convert(picture.mode.upper())
    alpha = picture.getchannel("A")
    colours = _srgb(picture.convert(picture.mode.removesuffix("A")), profile)
    backdrop = Image.new("RGB", picture.size, (_backdrop(colours, alpha),) * 3)
    return Image.composite(colours, backdrop, alpha)


def whole_srgb(picture: Image.Image) -> Image.Image:
    """Only the pixels, with their transparency, and deep grey at its depth."""
    profile = picture.info.get("icc_profile")
    has_alpha = picture.mode != "LAB" and picture.has_transparency_data
    if picture.mode.startswith("I;16") and has_alpha:
        picture = _from_sixteen_bits(picture)
    if picture.mode.startswith(("I", "F")) or (picture.mode in ("1", "L") and not (has_alpha or profile)):
        whole = picture.copy()
    elif has_alpha:
        picture = _in_mode(picture, "LA" if picture.mode in ("1", "L", "LA") else "RGBA")
        whole = _srgb(picture.convert(picture.mode.removesuffix("A")), profile)
        if (alpha := picture.getchannel("A")).getextrema() != (255, 255):
            whole.putalpha(alpha)
    else:
        whole = _srgb(eight_bit(picture), profile).copy()
    whole.info = {}
    return whole


def _in_mode(picture: Image.Image, mode: str) -> Image.Image:
    return picture if picture.mode == mode else picture.convert(mode)  # `convert` always copies


def _from_sixteen_bits(picture: Image.Image) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns nearly everything white.
    wide = picture.convert("I")
    grey = wide.point([round(level / 257) for level in range(2**16)], "L")
    if (clear := grey.info.pop("transparency", None)) is not None:
        grey.putalpha(wide.point([0 if level == clear else 255 for level in range(2**16)], "L"))
    return grey


def _stretched(picture: Image.Image) -> Image.Image:
    # Signed, 32-bit and floating-point samples have no agreed white, so the picture's own range is used.
    picture = _in_mode(picture, "F")
    low, high = cast(tuple[float, float], picture.getextrema())
    low = min(low, 0)
    scale = 255 / (high - low) if high > low else 0
    return picture.point(lambda level: (level - low) * scale + 0.5).convert("L")


def _srgb(picture: Image.Image, profile: object) -> Image.Image:
    if profile and isinstance(profile, bytes):
        # A broken profile, or one for another colour space, is no reason to refuse the picture.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            if converted := ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB"):
                return converted
    return _in_mode(picture, "RGB")


def _backdrop(colours: Image.Image, alpha: Image.Image) -> int:
    """The grey level that hides the least of what borders on a transparent area."""
    # Scaled-down text can be faint all over, so visibility is relative to the most opaque pixel.
    faintest = cast(int, alpha.getextrema()[1]) // 8
    visible = alpha.point(lambda level: 255 * (level > faintest))
    near_clear = alpha.filter(ImageFilter.BoxBlur(1)).point(lambda level: 255 * (level < 255))
    counts = colours.convert("L").histogram(ImageChops.darker(visible, near_clear))

    def hidden(backdrop: int) -> int:
        return sum(counts[level] * max(0, GOOD_CONTRAST - abs(level - backdrop)) ** 2 for level in range(256))

    return min(BACKDROPS, key=hidden)
