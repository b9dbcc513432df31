import pytest

from sureloop_storage.uploads import clean_name, clean_type


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("C:\\Users\\ann\\a.txt", "a.txt"),
        (" a\r\nb\x00.txt ", "a b.txt"),
        ("photo\u202egnp.exe", "photognp.exe"),
        ("نامه\u200cها.pdf", "نامه\u200cها.pdf"),
        ("x" * 500 + ".pdf", "x" * 104 + "…" + "x" * 11 + ".pdf"),
        ("a/..", None),
        ("", None),
    ],
)
def test_a_name_is_one_short_visible_line(given, name):
    assert clean_name(given) == name


@pytest.mark.parametrize("declared", ["", "pdf", "a/b\r\nX: y", "a/b,text/html", "a/" + "b" * 200, "文/本"])
def test_a_type_that_is_not_one_becomes_opaque(declared):
    assert clean_type(declared) == "application/octet-stream"
