"""Writing a zip to a client, piece by piece."""

import asyncio
import io
import re
import time
import unicodedata
import zipfile
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.runtime import clock
from sureloop_platform.http.allowance import SMALL_BYTES, Allowance
from sureloop_platform.http.problems import Problem

# The zip's directory comes last, so each member's line is held until then.
_BYTES_PER_MEMBER = 1024
_NAME_BYTES = 120


class _Unsent(io.RawIOBase):
    """`zipfile` finds that it cannot seek, and so writes each member's size after its bytes."""

    def __init__(self) -> None:
        self.data = bytearray()

    def write(self, data: Any) -> int:
        self.data += data
        return len(data)


class Archive:
    def __init__(self, allowance: Allowance) -> None:
        self._allowance = allowance
        self._unsent = _Unsent()
        self._zip = zipfile.ZipFile(self._unsent, "w")
        self._held = 0

    def holds(self, name: str) -> bool:
        return name in self._zip.NameToInfo

    async def make_room(self, size: int, *, to_work: int = 0) -> None:
        """For the next piece, in the place of the last. It is too late to refuse, so the export waits."""
        while True:
            self._allowance.keep(0)
            try:
                await self._allowance.transfer(size + _BYTES_PER_MEMBER * len(self._zip.filelist))
                await self._allowance.work(to_work)
            except Problem:
                continue
            self._held = size + _BYTES_PER_MEMBER * len(self._zip.filelist)
            return

    async def add(self, name: str, content: bytes | AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        member = zipfile.ZipInfo(name, time.gmtime(clock.now())[:6])
        member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o100600 << 16
        with self._zip.open(member, "w", force_zip64=not isinstance(content, bytes)) as file:
            async for piece in _just(content) if isinstance(content, bytes) else content:
                # A slow client must not hold on to memory for work.
                self._allowance.keep(self._held)
                for start in range(0, len(piece), SMALL_BYTES):
                    file.write(piece[start : start + SMALL_BYTES])
                    await asyncio.sleep(0)
                    if self._unsent.data:
                        yield self._take()

    def end(self) -> bytes:
        self._zip.close()
        return self._take()

    def _take(self) -> bytes:
        data = bytes(self._unsent.data)
        self._unsent.data.clear()
        return data


async def json_list(
    pages: AsyncIterable[list[Any]], start: str = "[", end: str = "]"
) -> AsyncIterator[bytes]:
    """One item on each line."""
    yield start.encode()
    before = "\n"
    async for items in pages:
        if items:
            text, before = before + ",\n".join(map(dump_json, items)), ",\n"
            items.clear()
            yield text.encode()
    yield f"\n{end}\n".encode()


def safe_name(prefix: str, words: str | None) -> str:
    """One part of a path, on any system. Of the words, only letters, digits and inner dots are kept."""
    kept = "".join(c if c == "." or unicodedata.category(c)[0] in "LMN" else "-" for c in words or "")
    kept = re.sub(r"([.-])\1+", r"\1", kept).encode()[-_NAME_BYTES:].decode(errors="ignore").strip(".-")
    return f"{prefix}-{kept}" if kept else prefix


async def _just(data: bytes) -> AsyncIterator[bytes]:
    yield data
