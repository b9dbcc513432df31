from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop import ToolError
from sureloop_tool_runner.tables import cells, drafts

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def read(*column, locale="en"):
    texts = [cells.written(cell) for cell in column]
    [reading] = cells.read(["c"], [[text] for text in texts], locale)
    return reading.column.type, [reading.value(text) for text in texts]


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
        ("12,5", 12.5),
        ("1.234,50 €", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("CHF 1'234.50", 1234.5),
        ("₹12,34,567", 1234567),
        ("($500)", -500),
        ("1,200 kg", 1200),
        ("1.250", 1.25),
        ("€1,250", 1250),
        (1e-7, 1e-7),
        (1 / 3, 1 / 3),
    ],
)
def test_numbers_are_read_as_people_write_them(cell, number):
    assert read(cell) == ("number", [number])


@pytest.mark.parametrize(
    "code", ["007", "110101199003074518", "+8613800138000", "192.168.100.200", "555.123.456", "1e5", "5."]
)
def test_one_code_keeps_its_whole_column_as_written(code):
    assert read(code, "1,234") == ("text", [code, "1,234"])


@pytest.mark.parametrize("text", ["12A", "7 Eleven", "1990s", "10²", "(1)", "NaN", "--5", "-", "N/A"])
def test_text_keeps_its_form(text):
    assert read(text, "") == ("text", [text, None])


def test_a_dash_among_numbers_is_no_value():
    assert read("1", "—", "N/A", None, " ") == ("number", [1, None, None, None, None])


def test_a_word_among_numbers_spoils_neither():
    assert read("1,000", "sold out") == ("mixed", [1000, "sold out"])


@pytest.mark.parametrize(
    ("locale", "column", "values"),
    [
        ("de-DE", ["1.250 €", "2.500 €"], [1250, 2500]),
        ("de-DE", ["1,250", "1.250.000"], [1.25, 1250000]),
        ("de-DE", ["1,250", "12.50"], [1250, 12.5]),
        ("de-DE", [1.234], [1.234]),
        ("de-CH", ["1.250"], [1.25]),
        ("es-MX", ["1,250"], [1250]),
        ("zh-Hans-CN", ["1,250元", "300"], [1250, 300]),
        ("en", ["1.250 €", "12,50 €"], [1250, 12.5]),
        ("en-US", ["01/02/2026"], ["2026-01-02"]),
        ("en-GB", ["01/02/2026"], ["2026-02-01"]),
        ("en-US", ["01/02/2026", "13/02/2026", "TBD"], ["2026-02-01", "2026-02-13", "TBD"]),
    ],
)
def test_the_column_settles_what_has_two_readings_and_else_the_locale(locale, column, values):
    assert read(*column, locale=locale)[1] == values


@pytest.mark.parametrize(
    ("locale", "column"),
    [
        ("en", ["$1", "€1"]),
        ("en", ["1 kg", "300 g"]),
        ("en", ["50%", "0.5"]),
        ("en", ["1.250 €"]),
        ("de", ["$1,250"]),
        ("es", ["1.250"]),
        ("xx", ["1,250"]),
        ("en", ["1,250", "1.5", "1,5"]),
        ("en", ["01/02/2026"]),
        ("en", ["900K", "1.2M"]),
        ("en", ["-3 pts", "-12 pts"]),
        ("en", ["Jan", "Feb"]),
        ("en", ["Q1 2026", "Q4 2025"]),
        ("en", ["1:30", "1:05:00"]),
        ("en", ["9am", "1:30 pm"]),
        ("en", ["Mar 5", "1/2/26"]),
    ],
)
def test_what_nothing_settles_stays_as_written_and_in_doubt(locale, column):
    [reading] = cells.read(["c"], [[cell] for cell in column], locale)
    assert (reading.values, reading.doubts.keys()) == ({}, set(column))


@pytest.mark.parametrize("cell", ["十二", "½", "twelve", "about 30", "7.25-"])
def test_a_number_that_cannot_be_read_is_not_taken_for_a_word(cell):
    [reading] = cells.read(["c"], [["10"], ["一般"], [cell]], "en")
    assert (reading.words, list(reading.doubts)) == ({"一般"}, [cell])


def test_another_column_that_contradicts_the_locale_leaves_doubt():
    count, price = cells.read(["count", "price"], [["1.250", "12,50"]], "en")
    assert (list(count.doubts), price.values) == (["1.250"], {"12,50": 12.5})


def test_rows_that_would_change_a_saved_number_are_refused():
    table = drafts.joined(None, drafts.read("t", ["a"], [["1.250"]]), "de")
    assert drafts.joined(table, drafts.read("t", ["a"], [["12,5"]]), "en").locale == "de"
    with pytest.raises(ToolError, match="change their meaning"):
        drafts.joined(table, drafts.read("t", ["a"], [["12.5"]]), "de")


# A locale, its group and decimal marks, and how it writes amounts.
STYLES = [
    ("en-US", ",", ".", ["{}", "${}", "{} kg", "{}%"]),
    ("zh-CN", ",", ".", ["{}", "{}元", "{}件"]),
    ("de-DE", ".", ",", ["{}", "{} €", "{} km"]),
    ("fr-FR", "\u202f", ",", ["{}", "{}\xa0€"]),
    ("de-CH", "\u2019", ".", ["{}", "CHF {}"]),
    ("pt-BR", ".", ",", ["{}", "R$ {}"]),
]
figures = st.builds(
    lambda whole, places: Decimal(whole).scaleb(-places),
    st.integers(-(10**4), 10**4) | st.integers(0, 10**9),
    st.integers(0, 4),
)


@seeded
@given(st.lists(figures, min_size=1, max_size=4), st.sampled_from(STYLES), st.booleans(), st.data())
def test_numbers_are_right_at_home_and_abroad_wrong_only_if_every_cell_has_two_readings(
    numbers, style, grouped, data
):
    locale, group, mark, forms = style
    form, marks = data.draw(st.sampled_from(forms)), str.maketrans({",": group * grouped, ".": mark})
    column = [form.format(f"{number:,f}".translate(marks)) for number in numbers]
    right = ("number", [float(number) for number in numbers])
    assert read(*column, locale=locale) == right
    if any(number.as_tuple().exponent not in (0, -3) for number in numbers):
        assert read(*column, locale=data.draw(st.sampled_from(STYLES))[0]) in (right, ("text", column))


@seeded
@given(st.lists(st.dates(date(1900, 1, 1), date(2100, 1, 1)), min_size=1, max_size=4))
def test_dates_are_right_or_in_doubt(days):
    right = ("date", [day.isoformat() for day in days])
    for form in ("%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%B %d, %Y", "%Y年%m月%d日"):
        assert read(*(day.strftime(form) for day in days)) == right
    for form in ("%d/%m/%Y", "%m/%d/%Y"):
        column = [day.strftime(form) for day in days]
        assert read(*column) in (right, ("text", column))


@seeded
@given(st.lists(st.text("0123456789.,' -+()$€%kg/", max_size=9), max_size=3), st.sampled_from(STYLES))
def test_no_digit_of_a_cell_is_dropped(column, style):
    for cell, value in zip(column, read(*column, locale=style[0])[1], strict=True):
        if isinstance(value, int | float):
            digits = [
                "".join(filter(str.isdecimal, text)).strip("0") for text in (cell, cells.written(value))
            ]
            assert digits[0] == digits[1]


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
        drafts.joined(None, drafts.read(name, columns, rows), "en")


def test_wrapped_headers_are_joined_and_blank_rows_left_out():
    draft = drafts.read("t", ["Unit\nprice"], [[], [None], [0], [False]])
    assert (draft.headers, draft.rows) == (["Unit price"], [["0"], ["false"]])
