import base64
import io

import pytest
from PIL import Image
from sqlalchemy import select

from benchmarks.pdfs import pdf, words
from sureloop.protocol.values import Document
from sureloop_platform import metrics
from sureloop_platform.db import tables
from tests.storage.documents.samples import SCAN, locked_pdf
from tests.storage.support import HERE, THERE, refused, token

pytestmark = pytest.mark.asyncio(loop_scope="module")

REPORT = pdf(words("Sales rose."), SCAN)


async def texts_kept(site):
    async with site.database.connect() as connection:
        return len(
            (
                await connection.execute(select(tables.files.c.id).where(tables.files.c.pages.is_not(None)))
            ).all()
        )


def counted(result):
    return metrics.DOCUMENTS.labels("pdf", result)._value.get()


async def test_a_document_is_read_once_and_its_text_goes_where_the_file_goes(site, storage):
    before = counted("read")
    loose = await storage.put(REPORT, "file", user_id="ann")
    assert loose.document == Document(pages=2, text_bytes=11, scans=(2,))
    [here] = await storage.attach([loose.id], HERE, "ann")
    [there] = await storage.attach([here.id], THERE, "ann")
    assert await texts_kept(site) == 2

    await storage.erase(HERE)
    assert await texts_kept(site) == 1
    async with site.replica() as other:
        assert (await other.describe(there.id)).document == loose.document
        assert await other.pages(there, user_id="ann") == ["Sales rose.", ""]
        assert await other.read(there) == REPORT
    assert counted("read") == before + 1
    with refused(404, "file_not_found"):
        await storage.pages(there, user_id="bob")

    await storage.delete(there.id, "ann")
    await storage.put(b"Never used.", "file", name="a.txt", user_id="ann")
    assert await texts_kept(site) == 1
    await site.pass_time(10**6)
    await site.sweep()
    assert await texts_kept(site) == 0


async def test_pages_are_drawn_as_they_are_asked_for(site, storage):
    file = await storage.put(REPORT, "file", user_id="ann")
    for wanted, colours in ([2, 1], ["red", "white"]), ([1], ["white"]):
        views = await storage.views(file, user_id="ann", pages=wanted)
        assert [view.caption for view in views] == [f"page {number}" for number in wanted]
        for view, colour in zip(views, colours, strict=True):
            drawn = Image.open(io.BytesIO(base64.b64decode(view.url.partition(",")[2])))
            assert 0.9 < drawn.width * drawn.height / site.settings.image_pixels <= 1
            assert drawn.getpixel((300, 400)) == Image.new("RGB", (1, 1), colour).getpixel((0, 0))
    with refused(404, "page_not_found", "1 to 2"):
        await storage.views(file, user_id="ann", pages=[3])
    with refused(422, "invalid_input", "at most 8"):
        await storage.views(file, user_id="ann", pages=[1] * 9)


async def test_only_a_user_who_says_that_it_is_a_document_is_refused(site, storage):
    before = counted("encrypted_document")
    with refused(422, "encrypted_document", "password"):
        await storage.put(locked_pdf(), "file", name="a.pdf", user_id="ann")
    assert counted("encrypted_document") == before + 1
    await site.holds()
    for kept in (
        await storage.put(locked_pdf(), "file", name="a.pdf", token=token()),
        await storage.put(locked_pdf(), "file", name="a.bin", user_id="ann"),
        await storage.put(b"A long result", "result", mime_type="text/plain", token=token()),
    ):
        assert kept.document is None
        with refused(422, "not_a_document"):
            await storage.pages(kept, user_id="ann")


async def test_a_tools_document_is_read_and_equal_bytes_keep_their_own_text(storage):
    table = await storage.put(b"a;b\n1;2", "file", name="a.csv", token=token())
    text = await storage.put(b"a;b\n1;2", "file", name="a.txt", token=token())
    assert table.path == text.path
    assert [await storage.pages(file, user_id="ann") for file in (table, text)] == [
        ["a,b\n1,2"],
        ["a;b\n1;2"],
    ]
