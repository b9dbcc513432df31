"""The one cleaner: whatever a tool returns becomes text that can be stored, sent and read."""

import dataclasses
import math
from collections.abc import Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sureloop.facts import Outcome, Question
from sureloop.text import MAX_JSON_DEPTH, clean_text, dump_json, shorten, wire_size
from sureloop.tools.values import Ask, Card, Result

# These leave room for the rest of an event, which may take 512 KiB.
MAX_CONTENT_BYTES = 384 * 1024
MAX_FOR_MODEL_BYTES = 96 * 1024
MAX_QUESTION_BYTES = 64 * 1024
# More items than this cannot fit in a result, and an iterator may never end.
_MAX_ITEMS = MAX_CONTENT_BYTES


def outcome_of(returned: object) -> Outcome:
    result = returned if isinstance(returned, Result) else Result(returned)
    whole = _as_text(result.value)
    content = _fit(whole, MAX_CONTENT_BYTES)
    return Outcome(
        content=content,
        for_model=None if result.for_model is None else _fit(_as_text(result.for_model), MAX_FOR_MODEL_BYTES),
        card_type=result.value.type if isinstance(result.value, Card) and content is whole else None,
    )


def question_of(ask: Ask) -> Question:
    card = jsonable(ask.card)
    fits = len(dump_json(card).encode()) <= MAX_QUESTION_BYTES
    return Question(message=shorten(clean_text(str(ask.message)), 4000), card=card if fits else None)


def jsonable(value: Any, ancestors: tuple[int, ...] = ()) -> Any:
    """Plain JSON data for any value. It never raises: by now the tool's effect has happened."""
    if id(value) in ancestors:
        return "<cycle>"
    if len(ancestors) >= MAX_JSON_DEPTH - 4:
        return "<nested too deeply>"
    try:
        return _convert(value, (*ancestors, id(value)))
    except Exception:
        return f"<{type(value).__name__}>"


def _convert(value: Any, path: tuple[int, ...]) -> Any:
    match value:
        case Enum():
            return jsonable(value.value, path)
        case None | bool():
            return value
        case int():
            return value if value.bit_length() < 4096 else f"<an integer of {value.bit_length()} bits>"
        case float():
            return float(value) if math.isfinite(value) else None
        case str():
            return clean_text(value)
        case bytes() | bytearray() | memoryview():
            return f"<{len(value)} bytes>"
        case Decimal():
            return str(value) if value.is_finite() else None
        case date() | time() | timedelta():
            return to_jsonable_python(value)
        case Card():
            card = {"type": value.type, "version": value.version, "data": value.data}
            return _convert({**card, "actions": value.actions}, path)
        case BaseModel():
            return _convert(_model_fields(value), path)
        case Mapping():
            return {_as_text(key, path): jsonable(item, path) for key, item in value.items()}
        case Set():
            items = [jsonable(item, path) for item in value]
            comparable = len({type(item) for item in items}) == 1 and isinstance(items[0], int | float | str)
            return sorted(items) if comparable else sorted(items, key=dump_json)
        case _:
            return _convert_by_shape(value, path)


def _convert_by_shape(value: Any, path: tuple[int, ...]) -> Any:
    if hasattr(value, "shape") and hasattr(value, "dtype") and not hasattr(value, "to_dict"):
        if not value.shape:
            return jsonable(value.item(), path)
        return f"<array of {value.dtype}, shape {tuple(value.shape)}>"
    for method in ("to_dict", "_asdict"):
        if callable(getattr(value, method, None)):
            return jsonable(getattr(value, method)(), path)
    if dataclasses.is_dataclass(value):
        return _convert({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, path)
    if isinstance(value, Iterable):
        return [jsonable(item, path) for item in islice(value, _MAX_ITEMS)]
    # UUIDs, paths, URLs and secrets print themselves as they wish to be shown. A bare repr might leak.
    prints_itself = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]) and not isinstance(
        value, BaseException
    )
    return clean_text(str(value)) if prints_itself else f"<{type(value).__name__}>"


def _model_fields(model: BaseModel) -> Any:
    try:
        return model.model_dump(by_alias=True, warnings=False)
    except (ValueError, RecursionError):
        # Pydantic gives up on a cycle.
        fields = type(model).model_fields
        return {name: item for name, item in model if name not in fields or not fields[name].exclude}


def _as_text(value: object, ancestors: tuple[int, ...] = ()) -> str:
    plain = jsonable(value, ancestors)
    return plain if isinstance(plain, str) else dump_json(plain)


def _fit(text: str, limit: int) -> str:
    """An oversized result is cut, not failed: the model must not think that a write did not happen."""
    if wire_size(text) <= limit:
        return text
    note = f"The call succeeded, but its result of {len(text.encode())} bytes was cut. The limit is {limit}."
    return dump_json({"truncated": True, "note": note, "preview": text[: limit // 16]})
