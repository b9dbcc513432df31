"""A PDF's text, and pictures of its pages."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import pypdfium2 as pdfium
from pypdfium2 import raw

from sureloop_storage.documents.formats import Text
from sureloop_storage.documents.paging import check_pages, within_limits
from sureloop_storage.images.outcomes import MAX_PIECE_BYTES, Image
from sureloop_storage.images.rendering import MAX_FILE_BYTES, fitted
from sureloop_storage.images.sizes import scaled
from sureloop_storage.refusals import Refused

# A scan often has a little real text: a page number, a stamp or a footer.
_STAMP_LETTERS = 400
_PICTURE_SHARE = 0.25
# A letter that is drawn as an outline takes about twenty, and a ruled line two.
_OUTLINE_SEGMENTS = 1000
# At 72 points to the inch.
_MOST_PIXELS_PER_POINT = 3
_LONGEST_SIDE = 4000


def read(data: bytes) -> Text:
    scans = []

    def texts(document: pdfium.PdfDocument) -> Iterator[str]:
        for index in range(len(document)):
            with closing(_page(document, index)) as page:
                # PDFium puts this mark in place of a hyphen that ends a line.
                text = page.get_textpage().get_text_range().replace("\ufffe", "-\n").strip()
                if _is_picture(page, sum(map(str.isalnum, text))):
                    scans.append(index + 1)
            yield text

    with closing(_open(data)) as document:
        check_pages(len(document))
        return Text(within_limits(texts(document)), scans)


def draw(data: bytes, numbers: list[int], max_pixels: int) -> Iterator[Image]:
    max_bytes = min(MAX_PIECE_BYTES, MAX_FILE_BYTES // len(numbers))
    with closing(_open(data)) as document:
        for number in numbers:
            with closing(_page(document, number - 1)) as page:
                width, height = page.get_size()
                fitting = math.sqrt(max_pixels / (width * height)), _LONGEST_SIDE / max(width, height)
                picture = page.render(scale=min(_MOST_PIXELS_PER_POINT, *fitting)).to_pil()
                # Its sides were rounded up.
                picture = picture.crop((0, 0, *scaled(picture.size, max_pixels)))
            yield replace(fitted(picture, "PDF", max_bytes), caption=f"page {number}")


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise Refused(
                "encrypted_document", "The PDF is encrypted. Send a copy with no password."
            ) from None
        raise
    # PDFium mends what it can, and the pages that a cut file has lost would then be blank.
    if not raw.FPDF_DocumentHasValidCrossReferenceTable(document) and b"%%EOF" not in data[-2048:]:
        document.close()
        raise EOFError("The PDF has no end.")
    return document


def _page(document: pdfium.PdfDocument, index: int) -> pdfium.PdfPage:
    """With what was filled in or stamped on it as part of its content."""
    page = document[index]
    if raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY) != raw.FLATTEN_SUCCESS:
        return page
    page.close()
    return document[index]


def _is_picture(page: pdfium.PdfPage, letters: int) -> bool:
    if letters >= _STAMP_LETTERS:
        return False
    if not letters:
        return bool(raw.FPDFPage_CountObjects(page))
    area, segments, outermost = 0.0, 0, None
    for part in page.get_objects():
        if part.level == 0:
            outermost = part
        if part.type == raw.FPDF_PAGEOBJ_PATH:
            segments += raw.FPDFPath_CountSegments(part)
        elif part.type == raw.FPDF_PAGEOBJ_IMAGE and outermost:
            # Only the outermost object's bounds are in the page's own units.
            left, bottom, right, top = outermost.get_bounds()
            area, outermost = area + (right - left) * (top - bottom), None
    return segments >= _OUTLINE_SEGMENTS or bool(area >= _PICTURE_SHARE * math.prod(page.get_size()))
