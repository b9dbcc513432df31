"""Whatever a tool returns becomes text that can be stored, sent and read."""

import base64
import dataclasses
import logging
import math
from collections.abc import Iterable, Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import takewhile
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from sureloop.protocol.free_text import data_in, holds_free_text
from sureloop.protocol.text import MAX_JSON_DEPTH, clean_text, dump_json, shorten
from sureloop.protocol.values import (
    MAX_DEFERRED_SECONDS,
    MAX_SHARED_STATE_BYTES,
    Attachment,
    Deferral,
    Outcome,
    Question,
    Undelivered,
)
from sureloop.storage import MAX_RESULT_BYTES, MAX_UPLOAD_BYTES
from sureloop.tools.arguments.declared import declared_in_class
from sureloop.tools.runner.files import cut
from sureloop.tools.values import Ask, Card, Deferred, File, Result, ToolError

MAX_QUESTION_BYTES = 64 * 1024
logger = logging.getLogger(__name__)

MAX_FILES = 10
# An iterator may never end, and a part that is referred to many times is written out each time.
_MAX_VALUES = 2_000_000


@dataclasses.dataclass
class _Walk:
    """How far the cleaning of one result has come."""

    ancestors: list[int] = dataclasses.field(default_factory=list)
    values: int = 0
    files: list[File] = dataclasses.field(default_factory=list)
    undelivered: list[Undelivered] = dataclasses.field(default_factory=list)
    # Of the enums, models and dataclasses that it has met.
    classes: set[type] = dataclasses.field(default_factory=set)

    def over(self, items: Iterable[Any]) -> Iterable[Any]:
        return takewhile(lambda _: self.values <= _MAX_VALUES, items)


def outcome_of(returned: object, declared: Set[str] = frozenset()) -> Outcome:
    """`declared` are the words of the tool's return type."""
    if isinstance(returned, Deferred):
        return _deferred(returned)
    result = returned if isinstance(returned, Result) else Result(returned)
    walk = _Walk()
    content, whole = _fit(result.value, walk)
    for_model = None
    if result.for_model is not None:
        for_model = _fit(result.for_model, _Walk(files=walk.files, classes=walk.classes))[0]
    card_type = shorten(result.value.type, 200) if isinstance(result.value, Card) and whole else None
    data = data_in(content if for_model is None else for_model)
    if card_type and for_model is None and isinstance(data, dict):
        data = data["data"]  # The model is not given the rest of a card.
    patch = jsonable(result.state)
    if not isinstance(patch, dict | None) or len(dump_json(patch).encode()) > MAX_SHARED_STATE_BYTES:
        logger.error("The `state` of a Result must be a mapping of 32 KiB at most, so it was left out")
        patch = None
    return Outcome(
        content=content,
        for_model=for_model,
        state_patch=patch,
        card_type=card_type,
        trusted=not holds_free_text(data, set(declared).union(*map(declared_in_class, walk.classes))),
        attachments=tuple(
            Attachment(name=file.name, mime_type=file.mime_type, base64=base64.b64encode(file.data).decode())
            for file in walk.files
        ),
        undelivered=tuple(walk.undelivered[:MAX_FILES]),
    )


def _deferred(deferred: Deferred) -> Outcome:
    """The work is under way, so an unusable `seconds` gives the longest wait, and no error."""
    message, seconds = shorten(clean_text(str(deferred.message)), 4000), jsonable(deferred.seconds)
    if not (isinstance(seconds, int | float) and 0 < seconds <= MAX_DEFERRED_SECONDS):
        logger.error("The `seconds` of a Deferred must be a number above 0, and a year at most")
        seconds = MAX_DEFERRED_SECONDS
    deferral = Deferral(message=message, seconds=seconds)
    return Outcome(content=message, deferred=deferral, trusted=not holds_free_text(message))


def refusal_of(error: ToolError) -> Outcome:
    """Its message may quote what an API or a page said."""
    refusal = Outcome.failure("tool_failed", shorten(clean_text(str(error)), 4000))
    return refusal.model_copy(update={"trusted": False})


def question_of(ask: Ask) -> Question:
    card = jsonable(ask.card)
    fits = len(dump_json(card).encode()) <= MAX_QUESTION_BYTES
    message = shorten(clean_text(str(ask.message)), 4000)
    return Question(message=message, card=card if fits else None, approver=ask.approver)


def jsonable(value: Any, walk: _Walk | None = None) -> Any:
    """Plain JSON data for any value. It never raises: by now the tool's effect has happened."""
    walk = walk or _Walk()
    walk.values += 1
    if id(value) in walk.ancestors:
        return "<cycle>"
    if len(walk.ancestors) >= MAX_JSON_DEPTH - 4:
        return "<nested too deeply>"
    walk.ancestors.append(id(value))
    try:
        return _convert(value, walk)
    except Exception:
        return f"<{type(value).__name__}>"
    finally:
        walk.ancestors.pop()


def _convert(value: Any, walk: _Walk) -> Any:
    if isinstance(value, Enum | BaseModel) or hasattr(value, "__dataclass_fields__"):
        walk.classes.add(type(value))
    match value:
        case Enum():
            return jsonable(value.value, walk)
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
        case File():
            return _take_file(value, walk)
        case Card():
            card = {"type": value.type, "version": value.version, "data": value.data}
            return _convert({**card, "actions": value.actions}, walk)
        case BaseModel():
            return _convert(_model_fields(value), walk)
        case Mapping():
            return {_as_text(key, walk): jsonable(item, walk) for key, item in walk.over(value.items())}
        case Set():
            items = [jsonable(item, walk) for item in walk.over(value)]
            comparable = len({type(item) for item in items}) == 1 and isinstance(items[0], int | float | str)
            return sorted(items) if comparable else sorted(items, key=dump_json)
        case _:
            return _convert_by_shape(value, walk)


def _convert_by_shape(value: Any, walk: _Walk) -> Any:
    if hasattr(value, "shape") and hasattr(value, "dtype") and not hasattr(value, "to_dict"):
        if not value.shape:
            return jsonable(value.item(), walk)
        return f"<array of {value.dtype}, shape {tuple(value.shape)}>"
    for method in ("to_dict", "_asdict"):
        if callable(getattr(value, method, None)):
            return jsonable(getattr(value, method)(), walk)
    if dataclasses.is_dataclass(value):
        return _convert({f.name: getattr(value, f.name) for f in dataclasses.fields(value)}, walk)
    if isinstance(value, Iterable):
        return [jsonable(item, walk) for item in walk.over(value)]
    # UUIDs, paths, URLs and secrets have a `__str__` that is fit to show. A bare repr might leak.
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


def _as_text(value: object, walk: _Walk | None = None) -> str:
    plain = jsonable(value, walk)
    return plain if isinstance(plain, str) else dump_json(plain)


def _take_file(file: File, walk: _Walk) -> dict[str, Any]:
    data = bytes(memoryview(file.data))
    name, mime_type = (
        None if text is None else shorten(clean_text(str(text)), 200) for text in (file.name, file.mime_type)
    )
    described = {"file": name, "mimeType": mime_type, "bytes": len(data)}
    if len(data) > MAX_UPLOAD_BYTES or len(walk.files) == MAX_FILES:
        message = f"Not delivered: a result holds up to {MAX_FILES} files of up to 20 MiB."
        code = "file_too_large" if len(data) > MAX_UPLOAD_BYTES else "too_many_files"
        walk.undelivered.append(Undelivered(name=name, code=code, message=message))
        return described | {"error": message}
    walk.files.append(File(data, mime_type, name))
    return described


def _fit(value: object, walk: _Walk) -> tuple[str, bool]:
    """The value as text, and whether that is all of it."""
    text = _as_text(value, walk)
    whole = walk.values <= _MAX_VALUES and len(text.encode()) <= MAX_RESULT_BYTES
    return text if whole else cut(text, MAX_RESULT_BYTES), whole
