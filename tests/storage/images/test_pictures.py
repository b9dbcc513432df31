import io
import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps

from sureloop_storage.images import looks_like_image
from sureloop_storage.images.sizes import MOST_PIECES, padded, plan
from sureloop_storage.refusals import Refused
from tests.storage.images.samples import (
    BLUE,
    GREEN,
    PLACE,
    RED,
    YELLOW,
    black_png,
    noise,
    opened,
    photo,
    saved,
    scene,
    text_image,
)

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "HEIC", "AVIF", "BMP", "TIFF"]
WITH_EXIF = ["JPEG", "PNG", "WEBP", "HEIC", "AVIF", "TIFF"]
UPRIGHT = [RED, GREEN, BLUE, YELLOW]


def pixels(image):
    picture = opened(image.data)
    assert (picture.get_format_mimetype(), picture.size) == (image.mime_type, (image.width, image.height))
    return picture


def quarters(picture):
    """The nearest of the scene's colours in each quarter, in reading order."""
    found = picture.resize((2, 2), Image.Resampling.NEAREST).get_flattened_data()
    return [
        next((known for known in UPRIGHT if each == pytest.approx(known, abs=30)), each) for each in found
    ]


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_recognised_and_converted_the_same_way_every_time(normalise, format):
    data = photo(format)
    image = normalise(data)
    assert looks_like_image(data)
    assert (image.width, image.height) == (40, 20)
    assert quarters(pixels(image)) == UPRIGHT
    assert normalise(data) == image


VARIANTS = {
    "CMYK JPEG": lambda: saved(scene().convert("CMYK"), "JPEG"),
    "progressive JPEG": lambda: saved(scene(), "JPEG", progressive=True),
    "MPO": lambda: saved(scene(), "MPO", save_all=True, append_images=[noise((40, 20))]),
    "motion photo": lambda: photo("JPEG") + b"\0\0\0\x18ftypmp42" + bytes(500),
    "animated GIF": lambda: saved(scene(), "GIF", save_all=True, append_images=[noise((40, 20))]),
    "animated WebP": lambda: saved(scene(), "WEBP", save_all=True, append_images=[noise((40, 20))]),
    "animated PNG": lambda: saved(scene(), "PNG", save_all=True, append_images=[noise((40, 20))]),
    "palette PNG": lambda: saved(scene().quantize(), "PNG"),
    "opaque RGBA PNG": lambda: saved(scene().convert("RGBA"), "PNG"),
    "LZW TIFF": lambda: saved(scene(), "TIFF", compression="tiff_lzw"),
    "CMYK TIFF": lambda: saved(scene().convert("CMYK"), "TIFF"),
    "Lab TIFF": lambda: saved(scene().convert("LAB"), "TIFF"),
    "AVIF with a generic brand": lambda: photo("AVIF").replace(b"ftypavif", b"ftypmif1"),
    "broken ICC profile": lambda: saved(scene(), "JPEG", icc_profile=b"not a profile"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_keeps_the_colours_of_its_first_picture(normalise, variant):
    assert quarters(pixels(normalise(VARIANTS[variant]()))) == UPRIGHT


@pytest.mark.parametrize("format", WITH_EXIF)
def test_every_orientation_is_applied_exactly_once(normalise, format):
    for orientation in range(1, 9):
        expected = scene()
        expected.getexif()[ExifTags.Base.Orientation] = orientation
        expected = ImageOps.exif_transpose(expected)
        picture = pixels(normalise(photo(format, orientation=orientation)))
        assert (picture.size, quarters(picture)) == (expected.size, quarters(expected)), orientation


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "HEIC", "AVIF"])
@pytest.mark.parametrize("start", [b"junkjunk", b"MM\0*\xff\xff\xff\xff"])
def test_broken_exif_does_not_refuse_a_good_picture(normalise, format, start):
    data = photo(format, gps=True)
    assert b"MM\0*\0\0\0\x08" in data
    if format == "PNG":  # its chunks have checksums
        data = saved(scene(), format, exif=start)
    assert quarters(pixels(normalise(data.replace(b"MM\0*\0\0\0\x08", start)))) == UPRIGHT


@pytest.mark.parametrize("format", [*WITH_EXIF, "GIF"])
def test_no_metadata_survives(pool, format):
    data = photo(format, gps=True)
    assert PLACE.encode() in data
    for image in (pool.keep(data), *pool.show(data)):
        assert PLACE.encode() not in image.data
        assert not pixels(image).getexif()
        assert [key for key in pixels(image).info if not key.startswith("jfif")] == []


@pytest.mark.parametrize("format", WITH_EXIF)
def test_a_colour_profile_is_applied_and_dropped(normalise, format):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    assert ImageCms.getOpenProfile(io.BytesIO(swapped))
    picture = pixels(normalise(saved(scene(), format, icc_profile=swapped)))
    assert quarters(picture) == [GREEN, RED, BLUE, YELLOW]
    assert "icc_profile" not in picture.info


@pytest.mark.parametrize(
    ("format", "mode", "packing", "levels"),
    [
        ("PNG", "I;16", "<3H", (0, 32896, 65535)),
        ("TIFF", "I;16B", ">3H", (0, 32896, 65535)),
        ("TIFF", "I", "=3i", (0, 500_000, 1_000_000)),
        ("TIFF", "F", "=3f", (0, 0.5, 1)),
    ],
)
def test_deep_grey_is_scaled_and_not_clipped(normalise, format, mode, packing, levels):
    deep = Image.frombytes(mode, (30, 10), b"".join(struct.pack(packing, *levels) for _ in range(100)))
    picture = pixels(normalise(saved(deep, format))).convert("L")
    assert [picture.getpixel((x, 5)) for x in range(3)] == pytest.approx([0, 128, 255], abs=1)


@pytest.mark.parametrize("ink", ["black", "white", "grey", "navy", "yellow"])
@pytest.mark.parametrize(
    ("format", "mode"), [("PNG", "RGBA"), ("PNG", "LA"), ("PNG", "P"), ("GIF", "RGBA"), ("WEBP", "RGBA")]
)
def test_text_on_a_transparent_background_stays_visible(normalise, ink, format, mode):
    text = opened(text_image("Total: 42", ink, paper=None)).convert(mode)
    darkest, lightest = pixels(normalise(saved(text, format))).convert("L").getextrema()
    assert lightest - darkest > 100


def test_dark_and_light_text_in_one_transparent_picture_both_stay_visible(normalise):
    both = Image.new("RGBA", (800, 800))
    both.paste(opened(text_image("A long line of dark text", "black", None)), (0, 0))
    both.paste(opened(text_image("Hi", "white", None)), (0, 100))
    picture = pixels(normalise(saved(both, "PNG"))).convert("L")
    darkest, lightest = picture.getextrema()
    assert darkest + 80 < picture.getpixel((400, 400)) < lightest - 80


@pytest.mark.parametrize(("mode", "clear"), [("I;16", 300), ("L", 1), ("RGB", (1, 1, 1))])
def test_a_colour_marked_as_transparent_gets_the_backdrop(normalise, mode, clear):
    source = Image.new(mode, (20, 20), clear)
    source.paste(Image.new(mode, (10, 20)))
    picture = pixels(normalise(saved(source, "PNG", transparency=clear))).convert("L")
    assert (picture.getpixel((2, 2)), picture.getpixel((18, 2))) == (0, 255)


@pytest.mark.parametrize("format", FORMATS)
def test_an_all_black_image_is_valid(normalise, format):
    assert pixels(normalise(saved(Image.new("RGB", (32, 32)), format))).convert("L").getextrema()[1] <= 2


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_really_ends_in_grey_is_valid(normalise, options):
    source = Image.new("RGB", (64, 64), (128, 128, 128))
    source.paste(scene())
    assert normalise(saved(source, "JPEG", **options)).width == 64


def test_a_screenshot_keeps_its_exact_pixels(normalise):
    data = text_image("Invoice 2024-117\nTotal: 42.50", "crimson")
    assert pixels(normalise(data)).tobytes() == opened(data).tobytes()


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_photograph_becomes_a_jpeg(normalise, format):
    assert normalise(photo(format, (400, 300))).mime_type == "image/jpeg"


def test_a_large_photo_is_turned_and_scaled_to_the_budget(normalise):
    picture = pixels(normalise(photo("JPEG", (2000, 1000), orientation=6)))
    assert (picture.size, quarters(picture)) == ((353, 707), [BLUE, RED, YELLOW, GREEN])


@pytest.mark.parametrize(("size", "expected"), [((1, 1), (10, 10)), ((1500, 3), (1500, 10))])
def test_specks_and_strips_are_padded_to_what_providers_accept(normalise, size, expected):
    picture = pixels(normalise(black_png(*size)))
    assert picture.size == expected
    assert picture.convert("L").getextrema() == (0, 255)


async def test_a_picture_that_does_not_compress_is_shrunk_to_three_megabytes(make_pool):
    [image] = await make_pool(10**8).show(saved(noise((1600, 1600)), "BMP"))
    assert 2_000_000 < len(image.data) <= 3_000_000


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.integers(1, 40_000), st.integers(1, 4000), st.integers(10**4, 10**7), st.booleans())
def test_any_size_is_covered_by_pieces_that_providers_accept_or_is_refused(width, height, budget, turned):
    width, height = (height, width) if turned else (width, height)
    try:
        planned = plan((width, height), budget)
    except Refused:
        assert max(width, height) > 5 * min(width, height)
        return
    size, boxes = planned.size, planned.boxes(planned.size)
    assert size[0] <= width
    assert size[1] <= height
    assert abs(size[0] * height - size[1] * width) <= max(width, height)  # the aspect, to a pixel
    assert (boxes[0][:2], boxes[-1][2:]) == ((0, 0), size)
    assert len(boxes) <= MOST_PIECES
    for box, following in itertools.pairwise(boxes):
        assert following[0] < box[2]
        assert following[1] < box[3]
    for left, top, right, bottom in boxes:
        short, long = sorted(padded((right - left, bottom - top)))
        assert short * long <= budget
        assert short >= 10
        assert long <= min(200 * short, 8000)
