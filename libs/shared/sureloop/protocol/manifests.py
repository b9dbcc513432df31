"""Fitting a toolset's tools and problems into the one event that announces it."""

import base64
import zlib
from bisect import bisect_left
from collections.abc import Sequence

from pydantic import TypeAdapter

from sureloop.protocol.events import MAX_EVENT_BYTES, ToolsAnnounced
from sureloop.protocol.text import clean_text, shorten, wire_size
from sureloop.protocol.values import ToolSpec

ANNOUNCE_SECONDS = 3
_PROBLEM_BYTES = 30 * 1024
_TOOL_BYTES = MAX_EVENT_BYTES - _PROBLEM_BYTES - 2048
# Every loop and gateway unpacks what any team announces.
_UNPACKED_BYTES = 8 * 1024 * 1024
_TOOLS = TypeAdapter(tuple[ToolSpec, ...])


class TooManyTools(ValueError):
    pass


def announcement(
    tools: tuple[ToolSpec, ...], problems: Sequence[str], *, available: bool, started_at: float
) -> ToolsAnnounced:
    """Its sender sets `at`."""
    if (packed := _packed(tools)) is None:
        raise TooManyTools
    return ToolsAnnounced(
        tools=() if packed else tools,
        packed_tools=packed,
        available=available,
        problems=_abridged(problems),
        started_at=started_at,
        at=started_at,
    )


def tools_of(manifest: ToolsAnnounced) -> tuple[ToolSpec, ...]:
    """Raises `ValueError` if they cannot be unpacked."""
    if not manifest.packed_tools:
        return manifest.tools
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(manifest.packed_tools), _UNPACKED_BYTES)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    return _TOOLS.validate_json(text)


def overflow(tools: Sequence[ToolSpec]) -> set[str]:
    """The names of the tools that must go for the rest to fit. The largest go first, so that few do."""
    largest = [tool.name for tool in sorted(tools, key=lambda tool: -len(tool.model_dump_json()))]

    def fits_without(count: int) -> bool:
        gone = set(largest[:count])
        return _packed(tuple(tool for tool in tools if tool.name not in gone)) is not None

    return (
        set() if fits_without(0) else set(largest[: bisect_left(range(len(tools)), True, key=fits_without)])
    )


def _packed(tools: tuple[ToolSpec, ...]) -> str | None:
    """Empty if they fit as they are, and None if they do not fit at all."""
    text = _TOOLS.dump_json(tools)
    if len(text) <= _TOOL_BYTES:
        return ""
    if len(text) > _UNPACKED_BYTES:
        return None
    packed = base64.b64encode(zlib.compress(text)).decode()
    return packed if len(packed) <= _TOOL_BYTES else None


def _abridged(problems: Sequence[str]) -> tuple[str, ...]:
    kept: list[str] = []
    room = _PROBLEM_BYTES
    for problem in (shorten(clean_text(problem), 1000) for problem in problems):
        if (room := room - wire_size(problem) - 1) < 0:
            return (*kept, f"The runner's log has {len(problems) - len(kept)} more problems of this toolset.")
        kept.append(problem)
    return tuple(kept)
