"""No part of a file is dropped: not from the copy that is kept, nor unsaid from what a model is shown."""

import pytest
from PIL import ExifTags, Image, ImageSequence

from sureloop_storage.refusals import Refused
from tests.storage.images.samples import BLUE, GREEN, PLACE, RED, black_png, noise, opened, photo, saved


def several(format, colours, **options):
    first, *rest = (Image.new("RGB", (40, 20), colour) for colour in colours)
    return saved(first, format, save_all=True, append_images=rest, **options)


def colours_of(data):
    return [frame.convert("RGB").getpixel((5, 5)) for frame in ImageSequence.Iterator(opened(data))]


def test_an_upload_is_kept_upright_at_full_size(pool):
    kept = pool.keep(photo("JPEG", (2000, 1000), orientation=6))
    assert (opened(kept.data).size, (kept.width, kept.height)) == ((1000, 2000), (353, 707))


def test_transparency_and_deep_grey_are_kept_exactly(pool):
    clear = noise((30, 20))
    clear.putalpha(noise((30, 20)).getchannel(0))
    deep = Image.frombytes("I;16", (30, 30), noise((30, 20)).tobytes())
    for picture, format in (clear, "PNG"), (clear, "TIFF"), (deep, "PNG"), (deep.convert("F"), "TIFF"):
        assert opened(pool.keep(saved(picture, format)).data).tobytes() == picture.tobytes()


def test_every_page_is_kept_and_shown(pool):
    kept = pool.keep(several("TIFF", [RED, GREEN, BLUE], description=PLACE))
    assert (colours_of(kept.data), PLACE.encode() in kept.data) == ([RED, GREEN, BLUE], False)
    assert [(page.caption, *colours_of(page.data)) for page in pool.show(kept.data)] == [
        ("page 1 of 3", RED),
        ("page 2 of 3", GREEN),
        ("page 3 of 3", BLUE),
    ]


@pytest.mark.parametrize(
    ("format", "options"), [("GIF", {}), ("GIF", {"comment": PLACE}), ("PNG", {}), ("WEBP", {}), ("AVIF", {})]
)
def test_an_animation_keeps_its_frames_and_a_model_is_told_which_it_sees(pool, format, options):
    greys = [(level,) * 3 for level in range(0, 250, 25)]
    kept = pool.keep(several(format, greys, duration=70, **options))
    assert colours_of(kept.data) == [pytest.approx(grey, abs=6) for grey in greys]
    assert PLACE.encode() not in kept.data
    (played := opened(kept.data)).load()
    assert played.info["duration"] == 70
    shown = pool.show(kept.data)
    assert [frame.caption for frame in shown] == [f"animation, frame {n} of 10" for n in (1, 4, 7, 10)]
    assert colours_of(shown[-1].data) == [pytest.approx(greys[-1], abs=6)]


@pytest.mark.parametrize(("size", "edge"), [((300, 4000), "top"), ((4000, 300), "left")])
def test_a_long_picture_is_shown_in_pieces_that_hold_every_line(pool, size, edge):
    lines = Image.new("RGB", (1, 4000))
    lines.putdata([(*divmod(at, 256), 0) for at in range(4000)])
    picture = (lines if edge == "top" else lines.transpose(Image.Transpose.TRANSPOSE)).resize(size, 0)
    pieces = pool.show(saved(picture, "PNG"))
    assert pieces[1].caption.startswith(f"piece 2 of {len(pieces)} from the {edge}")
    seen = {colour for piece in pieces for _, colour in opened(piece.data).getcolors(4000)}
    assert seen == set(lines.get_flattened_data())


def test_what_a_model_could_not_read_in_full_is_refused(pool):
    preview = saved(noise((40, 20)), "TIFF", tiffinfo={ExifTags.Base.NewSubfileType: 1})
    for data, cause in {
        black_png(1080, 60_000): "1080×60000 pixels, is too long",
        several("TIFF", [RED] * 17): "has 17 pages",
        preview: "Only a preview",
    }.items():
        with pytest.raises(Refused, match=cause):
            pool.keep(data)
