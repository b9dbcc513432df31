"""Test images, made in code. The same arguments give the same bytes."""

import io
import random
import struct
import zlib

import pillow_heif
from PIL import ExifTags, Image, ImageChops, ImageDraw, ImageFont

RED, GREEN, BLUE, YELLOW = (220, 30, 30), (30, 200, 30), (30, 30, 220), (220, 220, 30)
# With gps=True, this is in the EXIF, the XMP and any comment or text chunk.
PLACE = "12 Secret Street"


def saved(picture, format, **options):
    file = io.BytesIO()
    if format.upper() in ("HEIC", "HEIF"):
        # Not through Pillow's plugin, which would change how the whole test process opens files.
        picture = picture.copy()
        picture.info.update({key: options.pop(key) for key in ("exif", "xmp") if key in options})
        heif = pillow_heif.from_bytes(picture.mode, picture.size, picture.tobytes())
        heif.info.update(picture.info)
        heif.save(file, enc_params={"preset": "ultrafast"}, **options)
    else:
        picture.save(file, format, **options)
    return file.getvalue()


def opened(data):
    return Image.open(io.BytesIO(data))


def noise(size):
    return Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3))


def scene(size=(40, 20)):
    """Red and green quarters above blue and yellow ones, with a camera's grain."""
    quarters = Image.new("RGB", (2, 2))
    quarters.putdata([RED, GREEN, BLUE, YELLOW])
    grain = noise(size).point(lambda level: level // 20)
    return ImageChops.add(quarters.resize(size, Image.Resampling.NEAREST), grain, offset=-6)


def photo(format, size=(40, 20), orientation=None, gps=False):
    """`scene` in a format that Pillow names, or "HEIC". `size` is as stored, before the orientation."""
    exif, options = Image.Exif(), {}
    if orientation:
        exif[ExifTags.Base.Orientation] = orientation
    if gps:
        exif[ExifTags.Base.ImageDescription] = PLACE
        exif[ExifTags.IFD.GPSInfo] = {
            ExifTags.GPS.GPSLatitudeRef: "N",
            ExifTags.GPS.GPSLatitude: (48.0, 51.0, 30.0),
        }
        options["xmp"] = f'<x:xmpmeta xmlns:x="adobe:ns:meta/">{PLACE}</x:xmpmeta>'.encode()
        options["comment"] = PLACE
    if exif:
        options["exif"] = exif.tobytes()
    data = saved(scene(size), format, **options)
    if gps and format.upper() == "PNG":
        return data[:33] + png_chunk(b"tEXt", b"Location\0" + PLACE.encode()) + data[33:]
    return data


def heic(size=(40, 20), orientation=None, gps=False):
    return photo("HEIC", size, orientation, gps)


def png_chunk(kind, body):
    return struct.pack("!I", len(body)) + kind + body + struct.pack("!I", zlib.crc32(kind + body))


def black_png(width, height):
    """A complete one-bit PNG, made without holding its pixels in memory."""
    row, packer = bytes(1 + (width + 7) // 8), zlib.compressobj(1)
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    head = struct.pack("!IIBBBBB", width, height, 1, 0, 0, 0, 0)
    chunks = png_chunk(b"IHDR", head) + png_chunk(b"IDAT", pixels) + png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def gigapixel_png():
    """Under 1 MB, and valid, but 1.02 gigapixels."""
    return black_png(32_000, 32_000)


def text_image(text, ink="black", paper="white"):
    """A PNG of the text, like a screenshot. `paper=None` leaves the background transparent."""
    font = ImageFont.load_default(24)
    _, _, right, bottom = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((10, 10), text, font)
    picture = Image.new("RGB" if paper else "RGBA", (int(right) + 10, int(bottom) + 10), paper or 0)
    ImageDraw.Draw(picture).text((10, 10), text, ink, font)
    return saved(picture, "PNG")
