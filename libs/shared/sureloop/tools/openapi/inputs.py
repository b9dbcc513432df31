"""What the model is asked for in one operation, and where in the request each argument goes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from sureloop.protocol.text import shorten
from sureloop.tools.headers import HEADER_NAME
from sureloop.tools.openapi.document import Document, Json
from sureloop.tools.openapi.operations import PLACEHOLDER, Operation
from sureloop.tools.openapi.schemas import parts_of, read_only_fields, standalone

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
# These say who is calling, where a request goes or how it is read, so they are never the model's.
_RESERVED_HEADER = re.compile(
    r"authorization|cookie|host|accept|accept-encoding|connection|expect|forwarded|idempotency-key|keep-alive"
    r"|te|trailer|transfer-encoding|upgrade|via|content-(type|length|encoding)|proxy-.*"
    r"|x-(forwarded-.*|original-.*|rewrite-url|real-ip|http-method.*|method-override|api-key)"
)
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
}
# The kinds of body that can be sent, with the best first.
_MEDIA = (
    r"application/json",
    r".*merge-patch\+json",
    r".*[/+]json",
    FORM,
    MULTIPART,
    r"(\*|application)/\*",
    "text/.*",
)
# A body with one of these is more than a list of fields.
_NOT_FLAT = ("anyOf", "oneOf", "not", "if", "patternProperties", "additionalProperties", "dependentRequired")


@dataclass(frozen=True)
class Input:
    # `path`, `query`, `header`, a `field` of the body, or the whole `body`.
    place: str
    name: str
    schema: Any
    required: bool
    style: str = ""
    explode: bool = False


@dataclass(frozen=True)
class Body:
    media_type: str
    required: bool
    # The style and `explode` of those of a form's fields that have either.
    styles: dict[str, tuple[str, bool]]


@dataclass(frozen=True)
class Inputs:
    by_argument: dict[str, Input]
    body: Body | None
    schema: Json


def header_key(name: str) -> str:
    """Many servers read `X_User` as `X-User`."""
    return name.lower().replace("_", "-")


def inputs_of(
    document: Document, operation: Operation, taken: Collection[tuple[str, str]], *, headers_vary: bool
) -> Inputs:
    """`taken` are the places and names that the author fills. Raises `ValueError` if it cannot be offered."""
    inputs = [
        # The author's function may give it, and then the model need not.
        replace(it, required=False) if headers_vary and it.place == "header" else it
        for it in _parameters(document, operation)
        if (it.place, header_key(it.name) if it.place == "header" else it.name) not in taken
    ]
    body, fields = _body(document, operation)
    named = _named([*inputs, *fields])
    schema = {
        "type": "object",
        "properties": {argument: it.schema for argument, it in named.items()},
        "required": [argument for argument, it in named.items() if it.required],
        "additionalProperties": False,
    }
    return Inputs(named, body, standalone(document, schema))


def credentials_in(document: Document) -> Iterator[tuple[str, str]]:
    """The place and name of each API key."""
    components = document.root.get("components")
    schemes = components.get("securitySchemes") if isinstance(components, dict) else None
    for scheme in schemes.values() if isinstance(schemes, dict) else ():
        match scheme:
            case {"in": "header", "name": str(name)}:
                yield "header", header_key(name)
            case {"in": "query", "name": str(name)}:
                yield "query", name
            case _:
                pass


def _parameters(document: Document, operation: Operation) -> Iterator[Input]:
    in_path = PLACEHOLDER.findall(operation.path.partition("#")[0])
    # A specification may forget to declare one. The operation's own replace those of its path.
    declared: dict[tuple[str, str], Json] = {("path", name): {"name": name} for name in in_path}
    for holder in (operation.shared, operation.entry):
        for parameter in map(document.followed, holder.get("parameters") or ()):
            place, name = parameter["in"], str(parameter["name"])
            declared[place, header_key(name) if place == "header" else name] = parameter
    for (place, key), parameter in declared.items():
        name = str(parameter["name"])
        is_reserved = place == "cookie" or (place == "header" and _RESERVED_HEADER.fullmatch(key))
        if is_reserved or (place == "path" and name not in in_path):
            continue
        if place not in _STYLES or (place == "header" and not HEADER_NAME.fullmatch(name)):
            raise ValueError(f"its parameter {shorten(name, 60)!r} cannot be sent in a {place}")
        style, schema = parameter.get("style") or _STYLES[place][0], parameter.get("schema")
        if style not in _STYLES[place]:
            raise ValueError(f"its parameter {shorten(name, 60)!r} has a style that a {place} does not have")
        for media_type, content in (parameter.get("content") or {}).items():
            style, schema = "json" if "json" in media_type else style, content.get("schema")
        schema = document.followed(schema or {"type": "string"})
        yield Input(
            place,
            name,
            schema | {"description": parameter.get("description") or schema.get("description")},
            required=place == "path" or parameter.get("required") is True,
            style=style,
            explode=parameter.get("explode", style == "form") is True,
        )


def _body(document: Document, operation: Operation) -> tuple[Body | None, list[Input]]:
    declared = document.followed(operation.entry.get("requestBody"))
    content, required = declared.get("content"), declared.get("required") is True
    if not content or (operation.method in ("GET", "HEAD") and not required):
        return None, []
    kinds = {written.partition(";")[0].strip().lower(): written for written in content}
    kind = next((kind for pattern in _MEDIA for kind in kinds if re.fullmatch(pattern, kind)), None)
    if kind is None:
        raise ValueError(f"its body is {shorten(' or '.join(kinds), 100)}, and not JSON, a form or text")
    media = content[kinds[kind]] or {}
    is_text = kind.startswith("text/") and not kind.endswith("json")
    schema = {"type": "string"} if is_text else media.get("schema") or {}
    if _is_file(document, schema):
        raise ValueError("it takes a file, which is not supported")
    sent_as = kind if kind in (FORM, MULTIPART) else kinds[kind]
    if "*" in kind:
        sent_as = "text/plain" if is_text else "application/json"
    styles = {
        name: (style := str(how.get("style", "form")), how.get("explode", style == "form") is True)
        for name, how in (media.get("encoding") or {}).items()
        if how.keys() & {"style", "explode"}
    }
    body = Body(sent_as, required, styles)
    fields = _fields(document, schema)
    if kind == MULTIPART and fields:
        files = [field for field in fields if _is_file(document, field.schema)]
        if files == fields or any(field.required for field in files):
            raise ValueError("it takes a file, which is not supported")
        return body, [field for field in fields if field not in files]
    # A body that may be left out, but not in part, stays one argument.
    if fields is not None and (required or not any(field.required for field in fields)):
        return body, fields
    whole = {"allOf": [schema, {"type": "object"}]} if kind in (FORM, MULTIPART) else schema
    described = {"description": declared.get("description"), **document.followed(whole)}
    return body, [Input("body", "body", described, required)]


def _fields(document: Document, schema: Any) -> list[Input] | None:
    """None unless the schema is just an object with named fields."""
    parts = parts_of(document, schema)
    if any(part.get(key, False) is not False for part in parts for key in _NOT_FLAT):
        return None
    schemas: dict[str, list[Any]] = {}
    for part in parts:
        for name, field in (part.get("properties") or {}).items():
            schemas.setdefault(name, []).append(field)
    needed = {str(name) for it in parts if isinstance(it.get("required"), list) for name in it["required"]}
    is_closed = any(part.get("additionalProperties") is False for part in parts)
    if needed - schemas.keys() or not (schemas or is_closed):
        return None
    unasked = read_only_fields(document, schema)
    return [
        Input("field", name, each[0] if len(each) == 1 else {"allOf": each}, name in needed)
        for name, each in schemas.items()
        if name not in unasked
    ]


def _is_file(document: Document, schema: Any) -> bool:
    schema = document.followed(schema)
    inner = map(document.followed, [schema, schema.get("items"), *(schema.get("anyOf") or ())])
    return any(
        it.get("format") == "binary" or it.get("contentMediaType") == "application/octet-stream"
        for it in inner
    )


def _named(inputs: list[Input]) -> dict[str, Input]:
    """Providers refuse a name such as `filter[tag]`. A parameter whose name is shared also gets its place."""
    plain = [re.sub(r"[^\w.-]+", "_", it.name, flags=re.ASCII)[:56] for it in inputs]
    plain = [
        new if new == it.name else new.strip("_") or "value" for new, it in zip(plain, inputs, strict=True)
    ]
    uses, named = Counter(plain), {}
    for name, it in zip(plain, inputs, strict=True):
        argument = name if uses[name] == 1 or it.place in ("field", "body") else f"{it.place}_{name}"
        stem, number = argument[:60], 1
        while argument in named:
            argument = f"{stem}_{(number := number + 1)}"
        named[argument] = it if name == it.name else _with_its_name(it)
    return named


def _with_its_name(it: Input) -> Input:
    schema = it.schema if isinstance(it.schema, dict) else {}
    return replace(
        it, schema=schema | {"description": f"`{it.name}`. {schema.get('description') or ''}".strip()}
    )
