from datetime import date

import pytest

from sureloop import File, ToolError
from sureloop_tool_runner.tables import drafts, importing
from tests.storage.documents.samples import workbook

CLEAN = 'item,price\nTea,"1,50"\n"Crème, large",3\n'


def read(data, sheet=None, header_row=None, skip_rows=None):
    return importing.read(
        File(data.encode() if isinstance(data, str) else data), sheet, header_row, skip_rows
    )


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace(',"', ', "'),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "item\tprice\t\nTea\t1,50\t\nCrème, large\t3\t".encode("utf-16"),
        "Prices, March\n\nitem;price\nTea;1,50\n;\nCrème, large;3",
    ],
)
def test_a_csv_gives_the_same_rows_however_it_was_saved(data):
    found = read(data)
    assert (found.headers, found.rows) == (["item", "price"], [["Tea", "1,50"], ["Crème, large", "3"]])


def test_a_sheets_values_keep_their_meaning_where_the_point_groups_thousands():
    rows = [["Stock"], [None, "kg", "day", "rate", "zip", "KG"]]
    rows += [["Tea", 1.234, date(2026, 2, 1), (0.12345, "0.0%"), (501, "00000"), 2]]
    found = read(workbook(Other=[["a"]], Stock=rows), "stock")
    assert found.headers == ["column 1", "kg", "day", "rate", "zip", "KG 6"]
    assert found.rows == [["Tea", "1.2340", "2026-02-01", "12.3450%", "00501", "2"]]
    assert "Row 2" in found.notes[0]
    table = drafts.joined(None, drafts.read("t", found.headers, found.rows), "de")
    assert [column.type for column in table.columns] == ["text", "number", "date", "number", "text", "number"]


def test_totals_and_a_doubtful_header_are_the_models_to_decide():
    totalled = "item,n\nTea,1\n\nTotal,1"
    with pytest.raises(ToolError, match=r"Rows \[4\] seem to be totals"):
        read(totalled)
    assert [len(read(totalled, skip_rows=skipped).rows) for skipped in ([4], [])] == [1, 2]
    with pytest.raises(ToolError, match="Row 1 has a number"):
        read("size,10\nS,3")
    assert read("size,10\nS,3", header_row=1).headers == ["size", "10"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: "a,b\nx,1\ny,1,50", "Row 3 has more cells"),
        (lambda: 'a,b\n"x,1\ny,2', "quotation marks"),
        (lambda: "a\nCrème".encode("cp1252"), "UTF-8"),
        (lambda: "a\n" * 5002, "5001 rows"),
        (lambda: ",\n", "no cells"),
        (lambda: workbook(A=[["a"]], B=[["b"]]), r'one of \["A", "B"\]'),
        (lambda: workbook(A=[["a"], ["=1+1"]]), "A2 was never calculated"),
        (lambda: workbook(A=[["a"]])[:-40], "corrupt"),
    ],
)
def test_a_file_that_cannot_be_a_table_is_refused_with_the_cause(make, cause):
    with pytest.raises(ToolError, match=cause):
        read(make())
