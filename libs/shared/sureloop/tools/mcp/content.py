"""What an MCP tool returned, as a result of ours."""

import base64
import json
from typing import Any

from sureloop.protocol.text import dump_json
from sureloop.tools.masks import Masks
from sureloop.tools.values import File, ToolError

_PROTOCOL_FIELDS = ("content", "structuredContent", "isError", "resultType", "_meta")


def value_of(answer: dict[str, Any], masks: Masks, note: str = "") -> Any:
    """Text or data, if that is all there is. Otherwise an object of `text`, `data`, `files` and `links`."""
    content, data = answer.get("content"), answer.get("structuredContent")
    if content is None and data is None:
        # Some servers answer with their data itself.
        data = {key: value for key, value in answer.items() if key not in _PROTOCOL_FIELDS} or None
    blocks = content if isinstance(content, list) else [] if content is None else [content]
    read = [_read(block, masks) for block in blocks]
    texts, data = _said_once([part for part in read if isinstance(part, str)], data, blocks)
    text = "\n".join([*texts, note] if note else texts)
    if answer.get("isError") in (True, "true"):
        said = [masks.hide_in_error(text), "" if data in (None, {}) else dump_json(masks.hide_in_error(data))]
        raise ToolError("\n".join(filter(None, said)) or "The tool failed.")
    text, data = masks.hide(text), masks.hide(data)
    files = [part for part in read if isinstance(part, File)]
    links = [masks.hide(part) for part in read if isinstance(part, dict)]
    parts = {"text": text or None, "data": data, "files": files or None, "links": links or None}
    parts = {key: part for key, part in parts.items() if part is not None}
    return parts if files or links or len(parts) > 1 else next(iter(parts.values()), "")


def _read(block: Any, masks: Masks) -> str | File | dict[str, Any]:
    """A block of content as text, a file or a link."""
    match block:
        case str():
            return block
        case {"type": "resource_link", "uri": uri}:
            return {"uri": uri, "name": block.get("name")}
        case {"resource": dict(resource)}:
            return _read({"type": "resource", **resource}, masks)
        case {"text": text}:
            return text if isinstance(text, str) else "" if text is None else dump_json(text)
        case {"blob": str(encoded)} | {"type": "image" | "audio", "data": str(encoded)}:
            return _file(encoded, block, masks)
        case _:
            return dump_json(block)


def _file(encoded: str, block: dict[str, Any], masks: Masks) -> File | str:
    try:
        # Some servers send a whole `data:` URL.
        data = base64.b64decode(encoded.rpartition(",")[2])
    except ValueError:
        return f"[The server sent {block.get('type')} content that cannot be read.]"
    name, mime_type = str(block.get("uri") or "").rpartition("/")[2], str(block.get("mimeType") or "")
    return File(masks.hide(data), masks.hide(mime_type) or None, masks.hide(name) or None)


def _said_once(texts: list[str], data: Any, blocks: list[Any]) -> tuple[list[str], Any]:
    """Servers repeat their data as content, for older clients. Data that is no object is wrapped in one."""
    if data is None:
        return texts, None
    if _repeats(texts, data):
        return [], data
    if isinstance(data, dict) and len(data) == 1:
        [(key, inner)] = data.items()
        if blocks and inner in (blocks, "\n".join(texts)):
            return texts, None
        if _repeats(texts, inner) and (texts or key == "result"):
            return [], inner if key == "result" else data
    return texts, data


def _repeats(texts: list[str], data: Any) -> bool:
    """As one block, or as a block for each item."""
    return any(
        len(texts) == len(items) and all(map(_spells, texts, items))
        for items in ([data], data if isinstance(data, list) else [data])
    )


def _spells(text: str, value: Any) -> bool:
    try:
        return bool(text == value or json.loads(text) == value)
    except (ValueError, RecursionError):
        return False
