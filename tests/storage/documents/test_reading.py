import io
from datetime import date, datetime, time, timedelta

import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from benchmarks.pdfs import pdf, words
from sureloop_storage.documents import paging, sheets
from sureloop_storage.documents.formats import declared_format
from sureloop_storage.documents.reading import read
from sureloop_storage.documents.word import ONLY_PICTURES
from sureloop_storage.refusals import Refused
from tests.storage.documents import samples
from tests.storage.documents.samples import LOGO, OUTLINES, SCAN, with_part, word, workbook
from tests.storage.support import picture

PRICES = 'item,price\nTea,"1,50"\n"Crème, large",3\n'
SHEET = "xl/worksheets/sheet1.xml"


def pages(data, format):
    return read(data, format).pages


@pytest.mark.parametrize(
    ("name", "type", "format"),
    [
        ("A.CSV", "application/vnd.ms-excel", "csv"),
        ("notes.md", "application/octet-stream", "text"),
        (None, "application/pdf", "pdf"),
        ("server.log", "text/plain", "text"),
        ("server.log", "application/octet-stream", None),
        ("data.json", "application/json", None),
    ],
)
def test_the_name_and_then_the_type_say_what_is_read(name, type, format):
    assert declared_format(name, type) == format


def test_a_page_that_is_a_picture_is_a_scan_even_with_a_stamp_and_a_blank_one_is_not():
    prose = words(*["A line of a page that was scanned, and then recognised."] * 20)
    stamp = words("Page 3")
    text = read(
        pdf(LOGO + words("One", "Two"), SCAN, SCAN + stamp, b"", OUTLINES + stamp, SCAN + prose), "pdf"
    )
    assert text.pages[:5] == ["One\nTwo", "", "Page 3", "", "Page 3"]
    assert text.scans == [2, 3, 5]


def test_what_was_filled_in_on_a_form_is_read():
    field = b"/Annots [<< /Subtype /Widget /FT /Tx /Rect [0 0 612 792] /AP << /N 5 0 R >> >>]"
    assert "Filled in" in pages(pdf(words("", "Name:"), page_extras=field), "pdf")[0]


def test_a_word_file_keeps_its_headings_lists_tables_and_changes_in_order():
    def fill(document):
        document.add_heading("Terms", 2)
        for text, style in ("Pay", "List Number"), ("Soon", "List Bullet"), ("Leave", "List Number"):
            document.add_paragraph(text, style)
        table = document.add_table(2, 3)
        table.cell(0, 0).merge(table.cell(0, 1)).text = "a|b"
        table.cell(0, 2).text, table.cell(1, 2).text = "c", "d\ne"
        changed = (
            "<w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>six</w:t></w:r></w:ins>"
        )
        control = f"<w:sdt {nsdecls('w')}><w:sdtContent><w:p>{changed}</w:p></w:sdtContent></w:sdt>"
        table._element.addnext(parse_xml(control))
        document.add_picture(io.BytesIO(picture()))
        document.sections[0].footer.paragraphs[0].text = "Draft"

    assert pages(word(fill), "docx")[0].split("\n\n") == [
        *("## Terms", "1. Pay", "- Soon", "2. Leave", "| a\\|b |  | c |\n|  |  | d e |"),
        *("six", "[picture]", "Page footer: Draft"),
    ]


def test_a_word_file_of_pictures_says_so():
    assert pages(word(lambda it: it.add_picture(io.BytesIO(picture()))), "docx") == [ONLY_PICTURES]


def test_cells_read_as_a_person_sees_them():
    shown = {
        "2026-03-01": date(2026, 3, 1),
        "2026-03-01 09:30:00": datetime(2026, 3, 1, 9, 30),  # noqa: DTZ001
        "09:30:00": time(9, 30),
        "26:00:00": timedelta(hours=26),
        "7%": (0.07, "0%"),
        "00501": (501, "00000"),
        "0.3": 0.1 + 0.2,
        "12": 12.0,
        "TRUE": True,
        "#DIV/0!": "#DIV/0!",
        "=1+2": "=1+2",
    }
    assert pages(workbook(One=[shown.values()], Empty=[]), "xlsx") == [f"Sheet: One\n{','.join(shown)}"]


def test_each_page_of_a_sheet_has_its_name_and_header_and_whole_rows():
    rows = [[f"item {number}", number, "x" * 40] for number in range(400)]
    found = pages(
        workbook(Stock=[["Our stock"], [], ["item", "count", "note"], *rows], Other=[["a"]]), "xlsx"
    )
    heading = "Sheet: Stock\nOur stock\nitem,count,note\n"
    assert len(found) == 4
    assert all(page.startswith(heading) and len(page) <= 8000 for page in found[:-1])
    lines = [line for page in found[:-1] for line in page.removeprefix(heading).split("\n")]
    assert lines == [",".join(map(str, row)) for row in rows]
    assert found[-1] == "Sheet: Other\na"


def test_a_sheet_with_two_far_cells_costs_only_those():
    [page] = pages(workbook(Far={"A1": "first", "ZZ1048576": "last"}), "xlsx")
    assert page.replace(",", "") == "Sheet: Far\nfirst\nlast"


@pytest.mark.parametrize(
    "data",
    [
        PRICES.encode("utf-8-sig"),
        PRICES.encode("utf-16"),
        PRICES.replace(',"', ', "').encode(),
        PRICES.replace("\n", "\r\n").encode(),
        PRICES.replace("\n", "\r").encode(),
        "item;price\nTea;1,50\n\nCrème, large;3\n;\n".encode(),
        "sep=|\nitem|price\nTea|1,50\nCrème, large|3".encode(),
        "item\tprice\t\nTea\t1,50\t\nCrème, large\t3\t".encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(data):
    assert pages(data, "csv") == [PRICES.strip()]


def test_text_is_cut_at_paragraphs_and_loses_nothing():
    paragraphs = [f"{number} " + "word " * 500 + "end." for number in range(7)]
    found = pages("\r\n\r\n".join(paragraphs).encode(), "text")
    assert [page.split("\n\n") for page in found] == [paragraphs[:3], paragraphs[3:6], paragraphs[6:]]
    assert pages(("字" * 20_000).encode(), "text") == ["字" * 8000, "字" * 8000, "字" * 4000]


@pytest.mark.parametrize(
    ("format", "make", "code", "cause"),
    [
        ("pdf", lambda: b"<html>", "corrupt_document", "PDF"),
        ("pdf", lambda: pdf(words("a"), words("b"))[:-30], "corrupt_document", "cut short"),
        ("pdf", samples.locked_pdf, "encrypted_document", "password"),
        ("pdf", lambda: pdf(*[b""] * 3001), "document_too_large", "3,000 pages"),
        ("docx", lambda: workbook(A=[[1]]), "corrupt_document", "DOCX"),
        ("xlsx", lambda: workbook(A=[[1]])[:-40], "corrupt_document", "XLSX"),
        ("xlsx", lambda: with_part(workbook(A=[[1]]), SHEET, "<worksheet>"), "corrupt_document", "XLSX"),
        ("xlsx", lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16"), "encrypted_document", ""),
        ("xlsx", lambda: with_part(workbook(A=[[1]]), "x", bytes(2**26)), "document_too_large", "64 MiB"),
        ("xlsx", lambda: with_part(workbook(A=[]), SHEET, b"</c>" * 500_001), "document_too_large", "cells"),
        ("csv", lambda: "a\nb\nCrème".encode("cp1252"), "unknown_encoding", "Line 3 .* UTF-8"),
        ("csv", lambda: b'a,b\n"open,1\nlost,2', "corrupt_document", "quotation marks"),
        ("text", lambda: "no mark".encode("utf-16-le"), "unknown_encoding", "NUL"),
        ("text", lambda: b"x" * (paging.MAX_TEXT_BYTES + 1), "document_too_large", "8 MiB"),
    ],
)
def test_a_bad_document_is_refused_with_the_cause(format, make, code, cause):
    with pytest.raises(Refused, match=cause or None) as caught:
        read(make(), format)
    assert caught.value.code == code


def test_a_sheet_of_wide_gaps_is_refused(monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TEXT_BYTES", 50_000)
    with pytest.raises(Refused, match="too far apart"):
        read(workbook(Far={f"XFD{row}": 1 for row in range(1, 5)}), "xlsx")
