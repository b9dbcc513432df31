"""Claude's prompt cache, without its minimum length or its expiry."""

import hashlib
import json
from collections.abc import Iterator

from sureloop.testing._request import Json
from sureloop.testing._scripted.incoming import CLAUDE, Incoming, objects_in, parts_of

# From each mark, Claude looks this many blocks back for a prefix that an earlier request marked.
_LOOK_BACK = 20


class PromptCache:
    def __init__(self) -> None:
        self._prefixes: set[bytes] = set()

    def use(self, request: Incoming) -> tuple[float, float]:
        """Store the marked prefixes, and return the shares of the prompt that were read and written."""
        if not (request.api == "messages" or (request.provider == "openrouter" and request.is_model(CLAUDE))):
            return 0, 0
        digest, size = hashlib.sha256(request.model.encode()), 0
        prefixes: list[tuple[bytes, int]] = []
        marks: list[int] = []
        for position, block in enumerate(_blocks(request.body)):
            text = json.dumps(_unmarked(block))
            digest.update(text.encode())
            size += len(text)
            prefixes.append((digest.digest(), size))
            if any(part.get("cache_control") for part in objects_in(block)):
                marks.append(position)
        if request.body.get("cache_control"):
            marks.append(len(prefixes) - 1)
        if not marks:
            return 0, 0
        near = [prefix for mark in marks for prefix in prefixes[max(0, mark + 1 - _LOOK_BACK) : mark + 1]]
        read = max((length for key, length in near if key in self._prefixes), default=0)
        self._prefixes.update(prefixes[mark][0] for mark in marks)
        return read / size, (prefixes[marks[-1]][1] - read) / size


def _blocks(body: Json) -> Iterator[Json]:
    yield from body.get("tools") or ()
    yield from parts_of(body.get("system"))
    for message in body["messages"]:
        for block in [*parts_of(message.get("content")), *(message.get("tool_calls") or ())]:
            yield {"role": message["role"], **block}


def _unmarked(value: object) -> object:
    """A mark moves on with each request, and the prefix stays the same."""
    if isinstance(value, list):
        return [_unmarked(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _unmarked(parts_of(item) if key == "content" and isinstance(item, str) else item)
        for key, item in value.items()
        if key != "cache_control"
    }
