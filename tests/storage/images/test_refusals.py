import pytest

from sureloop_storage.images import looks_like_image
from sureloop_storage.refusals import Refused
from tests.storage.images.samples import black_png, gigapixel_png, photo, saved, scene

FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "HEIC", "AVIF", "BMP", "TIFF"]


def refusal(normalise, data):
    with pytest.raises(Refused) as caught:
        normalise(data)
    return caught.value


@pytest.mark.parametrize(
    ("data", "code"),
    [
        pytest.param(b"", "empty_file", id="empty"),
        pytest.param(b"BMW sales rose in the third quarter", "not_an_image", id="text"),
        pytest.param(b"%PDF-1.7\n", "not_an_image", id="PDF"),
        pytest.param(b"<svg></svg>", "not_an_image", id="SVG"),
        pytest.param(b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom", "not_an_image", id="video"),
        pytest.param(b"RIFF\x24\0\0\0WAVEfmt ", "not_an_image", id="sound"),
        *(pytest.param(photo(name), "not_an_image", id=name) for name in ("EPS", "ICO", "JPEG2000", "PPM")),
    ],
)
async def test_what_is_no_accepted_image_is_refused_without_a_worker(make_pool, data, code):
    pool = make_pool()
    with pytest.raises(Refused, match=r"empty|not an image") as caught:
        await pool.normalise(data)
    assert (caught.value.code, pool.pids, looks_like_image(data)) == (code, [], False)


@pytest.mark.parametrize("format", FORMATS)
def test_a_truncated_file_is_refused_wherever_it_ends(normalise, format):
    data = photo(format, (200, 100))
    for end in (20, len(data) // 4, len(data) // 2, len(data) - 30):
        refused = refusal(normalise, data[:end])
        assert refused.code == "corrupt_image"
        assert f"{format} IMAGE IS CUT SHORT" in refused.message.upper()


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"restart_marker_rows": 1}])
def test_a_truncated_jpeg_with_an_end_marker_does_not_come_out_half_grey(normalise, mode, options):
    data = saved(scene((1200, 1000)).convert(mode), "JPEG", **options)
    for tenths in (1, 5, 9):
        assert refusal(normalise, data[: len(data) * tenths // 10] + b"\xff\xd9").code == "corrupt_image"


def test_a_png_with_a_wrong_checksum_is_refused(normalise):
    data = bytearray(photo("PNG"))
    data[-13] ^= 1
    assert refusal(normalise, bytes(data)).code == "corrupt_image"


def test_a_png_with_fewer_rows_than_it_declares_is_refused(normalise):
    assert refusal(normalise, black_png(40, 40)[:33] + black_png(40, 20)[33:]).code == "corrupt_image"


async def test_over_100_megapixels_is_refused_before_decoding(make_pool):
    pool = make_pool(memory_bytes=150 * 2**20)  # too little to decode any of them
    jpeg = photo("JPEG").replace(b"\x08\0\x14\0\x28", b"\x08\x30\0\x30\0")
    gif = photo("GIF").replace(b"a\x28\0\x14\0", b"a\xff\xff\xff\xff")
    for data in (gigapixel_png(), black_png(10_001, 10_000), jpeg, gif):
        with pytest.raises(Refused, match="more than 100 megapixels") as caught:
            await pool.normalise(data)
        assert caught.value.code == "image_too_large"


def test_exactly_100_megapixels_is_accepted(normalise):
    assert normalise(black_png(10_000, 10_000)).width == 500
