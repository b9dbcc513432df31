"""Small documents, made here."""

import io
import zipfile
import zlib

import docx
import openpyxl

# Page contents, in PDF's own operators.
SCAN = b"q 612 0 0 792 0 0 cm /Picture Do Q"
LOGO = b"q 60 0 0 60 20 720 cm /Picture Do Q"
OUTLINES = b"".join(b"%d 400 m %d 410 l %d 400 l f " % (x, x + 1, x + 2) for x in range(50, 550))


def words(*lines):
    return (
        b"BT /Font 10 Tf 14 TL 50 740 Td " + b" ".join(b"(%s) '" % line.encode() for line in lines) + b" ET "
    )


def pdf(*contents, trailer=b"", page_extras=b""):
    def stream(data, keys=b""):
        packed = zlib.compress(data)
        return b"<< %s /Filter /FlateDecode /Length %d >>\nstream\n%s\nendstream" % (
            keys,
            len(packed),
            packed,
        )

    kids = b" ".join(b"%d 0 R" % (6 + 2 * at) for at in range(len(contents)))
    resources = b"/Resources << /Font << /Font 3 0 R >> /XObject << /Picture 4 0 R >> >>"
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Count %d /Kids [%s] >>" % (len(contents), kids),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        stream(b"\xff\0\0", b"/Subtype /Image /Width 1 /Height 1 /ColorSpace /DeviceRGB /BitsPerComponent 8"),
        stream(words("Filled in"), b"/Subtype /Form /BBox [0 0 612 792] " + resources),
    ]
    for content in contents:
        keys = b"/MediaBox [0 0 612 792] /Contents %d 0 R %s %s" % (len(objects) + 2, resources, page_extras)
        objects += [b"<< /Type /Page /Parent 2 0 R %s >>" % keys, stream(content)]
    file, places = bytearray(b"%PDF-1.4\n"), []
    for number, body in enumerate(objects, 1):
        places.append(b"%010d 00000 n \n" % len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    size = len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (size, b"".join(places))
    end = b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n" % (size, trailer, len(file))
    return bytes(file + table + end)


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
