"""Small documents, made here."""

import io
import zipfile

import docx
import openpyxl

from benchmarks.pdfs import pdf, words

# Page contents, in PDF's own operators.
SCAN = b"q 612 0 0 792 0 0 cm /Picture Do Q"
LOGO = b"q 60 0 0 60 20 720 cm /Picture Do Q"
OUTLINES = b"".join(b"%d 400 m %d 410 l %d 400 l f " % (x, x + 1, x + 2) for x in range(50, 550))


def locked_pdf():
    keys = b"/Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s>" % (b"ab" * 32, b"cd" * 32)
    return pdf(words("Secret"), trailer=b"/ID [<01> <01>] /Encrypt << %s >>" % keys)


def word(fill):
    fill(document := docx.Document())
    document.save(file := io.BytesIO())
    return file.getvalue()


def workbook(**sheets):
    """A cell is a value, or a value and its number format. A sheet is rows, or cells by their names."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        if isinstance(rows, dict):
            for place, value in rows.items():
                sheet[place] = value
            continue
        for y, row in enumerate(rows, 1):
            for x, cell in enumerate(row, 1):
                made = sheet.cell(y, x, cell[0] if isinstance(cell, tuple) else cell)
                if isinstance(cell, tuple):
                    made.number_format = cell[1]
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_part(package, name, data):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        old = zipfile.ZipFile(io.BytesIO(package))
        for part, content in ({part: old.read(part) for part in old.namelist()} | {name: data}).items():
            new.writestr(part, content)
    return file.getvalue()
