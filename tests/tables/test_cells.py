import pytest

from sureloop import ToolError
from sureloop_tool_runner.tables import cells, drafts


def read(*column):
    texts = [cells.written(cell) for cell in column]
    judged = cells.judge("c", texts)
    return judged.type, [cells.value(judged, text) for text in texts]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.50", 1234.5),
        (" 12 ", 12),
        ("0", 0),
        (".5", 0.5),
        ("+1.5", 1.5),
        ("\N{MINUS SIGN}3", -3),
        ("-$1,200", -1200),
        ("$-4", -4),
        ("(1,200.00)", -1200),
        ("12.5%", 12.5),
        ("8元", 8),
        ("\uffe5\uff11\uff12", 12),
        ("999999999999999", 999999999999999),
        (1e-7, 1e-7),
        (1 / 3, 1 / 3),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, number):
    assert read(cell) == ("number", [number])


@pytest.mark.parametrize(
    "code", ["007", "110101199003074518", "+8613800138000", "12,5", "1.234,50", "1e5", "5."]
)
def test_one_code_keeps_its_whole_column_as_written(code):
    assert read(code, "1,234") == ("text", [code, "1,234"])


@pytest.mark.parametrize("text", ["2026-01-05", "10²", "(1)", "12 kg", "NaN", "--5", "-", "N/A"])
def test_text_keeps_its_form(text):
    assert read(text, "") == ("text", [text, None])


def test_a_dash_among_numbers_is_no_value():
    assert read("1", "—", "N/A", None, " ") == ("number", [1, None, None, None, None])


def test_a_word_among_numbers_spoils_neither():
    assert read("1,000", "sold out") == ("mixed", [1000, "sold out"])


def test_two_currencies_are_not_added_up():
    assert read("$1", "€1") == ("text", ["$1", "€1"])


@pytest.mark.parametrize(
    ("name", "columns", "rows", "cause"),
    [
        (" ", ["a"], [], "name is empty"),
        ("SQLite_master", ["a"], [], "reserves"),
        ("t\0", ["a"], [], "NUL"),
        ("t", ["a", " "], [], "Column 2 has no name"),
        ("t", ["Qty", "b", "qty "], [], "Columns 1 and 3"),
        ("t", ["a", "b"], [[1, 2], [1]], "Row 2 has 1 cells for 2 columns"),
        ("t", ["a"], [[1, 2]], "Row 1 has 2 cells"),
        ("t", ["a"], [["x" * 1001]], "over 1000 characters"),
        ("t", ["a"], [["x\0"]], "NUL"),
        ("t", ["a"], [[1]] * 5001, "at most 5000 rows"),
        ("t", ["a"], [["字" * 1000]] * 400, "1024 KiB"),
    ],
)
def test_what_cannot_be_saved_faithfully_is_refused_with_the_cause(name, columns, rows, cause):
    with pytest.raises(ToolError, match=cause):
        drafts.joined(None, drafts.read(name, columns, rows))


def test_wrapped_headers_are_joined_and_blank_rows_left_out():
    draft = drafts.read("t", ["Unit\nprice"], [[], [None], [0], [False]])
    assert (draft.headers, draft.rows) == (["Unit price"], [["0"], ["false"]])
