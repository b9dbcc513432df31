"""PDF files, for the benchmark and the tests."""

import zlib


def words(*lines: str) -> bytes:
    return (
        b"BT /Font 10 Tf 14 TL 50 740 Td " + b" ".join(b"(%s) '" % line.encode() for line in lines) + b" ET "
    )


def pdf(*contents: bytes, trailer: bytes = b"", page_extras: bytes = b"") -> bytes:
    """A page for each content. It may use a red `/Picture`, and object 5 is a filled-in field's look."""

    def stream(data: bytes, keys: bytes = b"") -> bytes:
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
