"""Writing a call's arguments into a request, so that each stays a value and changes nothing else."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

from sureloop.protocol.text import dump_json
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop.tools.openapi.inputs import FORM, MULTIPART, Body, Input, Inputs
from sureloop.tools.openapi.operations import PLACEHOLDER, Operation

_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}
# Frameworks take these in a query or a form for the request's method or its credentials.
_RESERVED_KEYS = ("_method", "access_token")
_escaped = partial(quote, safe="")


@dataclass(frozen=True)
class Request:
    method: str
    # These two are escaped already.
    path: str
    query: str
    headers: dict[str, str]
    body: bytes | None = None


@dataclass(frozen=True)
class Writer:
    operation: Operation
    inputs: Inputs
    # All of the specification's, offered or not.
    operations: Collection[Operation]
    # The query's names that are the author's.
    taken: Collection[str]

    def request(self, arguments: dict[str, Any]) -> Request:
        """Raises `InvalidArguments`."""
        given = [
            (name, it, arguments[name]) for name, it in self.inputs.by_argument.items() if name in arguments
        ]
        path, _, fixed = self.operation.path.partition("#")[0].partition("?")
        in_path = {it.name: _in_path(name, it, value) for name, it, value in given if it.place == "path"}
        query = [PLACEHOLDER.sub(lambda found: in_path[found[1]], fixed)] if fixed else []
        headers = {}
        for name, it, value in given:
            if it.place == "query" and value is not None:
                query += self._in_query(name, it, value)
            elif it.place == "header" and value is not None:
                headers[it.name] = _text(value) if it.style == "json" else _joined(value, it, ",", str)
                if re.search(r"[\x00-\x1f\x7f]", headers[it.name]):
                    raise InvalidArguments(f"{name}: it cannot hold a line break or a control character")
        whole = [value for _, it, value in given if it.place == "body"]
        fields = {it.name: value for _, it, value in given if it.place == "field"}
        content = None
        if (body := self.inputs.body) and (whole or fields or body.required):
            headers["Content-Type"], content = _body(body, whole[0] if whole else fields)
        return Request(self.operation.method, self._filled(path, in_path), "&".join(query), headers, content)

    def _in_query(self, argument: str, it: Input, value: Any) -> list[str]:
        pairs = list(_pairs(it, value))
        if isinstance(value, dict):
            # An exploded object's keys become the query's.
            others = {other.name for other in self.inputs.by_argument.values() if other.place == "query"}
            for key in {key for key, _ in pairs} & {*others, *self.taken, *_RESERVED_KEYS} - {it.name}:
                raise InvalidArguments(f"{argument}: it cannot have the key {key!r}")
        return [f"{_escaped(key)}={text}" for key, text in pairs]

    def _filled(self, template: str, values: dict[str, str]) -> str:
        """Some servers, such as FastAPI's, undo the escaping before they choose a route."""
        pieces = PLACEHOLDER.split(template)
        path = "".join(values[it] if i % 2 else quote(it, "/%:@!$&'()*+,;=") for i, it in enumerate(pieces))
        read = _tidy(unquote(path))
        if {".", ".."} & set(re.split(r"[/\\]", read)):
            raise InvalidArguments(
                "arguments: a value in the path cannot be . or .., or have one between slashes"
            )
        has_more_parts = read.count("/") != _tidy(template).count("/")
        for other in self.operations if values else ():
            if other.method != self.operation.method or other is self.operation:
                continue
            theirs = _tidy(re.split("[?#]", other.path)[0])
            # As `/orders/export` is for `/orders/{id}`. `{base}...{head}` only spells `{range}` out.
            is_narrower = theirs.count("{") <= template.count("{") and not _fits(_tidy(template), theirs)
            if (has_more_parts or is_narrower) and _fits(read, theirs):
                raise InvalidArguments(f"arguments: with these values, the path is that of {other.route}")
        return path if path.startswith("/") else f"/{path}"


def _tidy(path: str) -> str:
    return "/".join(filter(None, path.split("/")))


def _fits(path: str, template: str) -> bool:
    if path.count("/") != template.count("/"):
        return False
    return bool(re.fullmatch("[^/]+".join(map(re.escape, PLACEHOLDER.split(template)[::2])), path))


def _text(value: Any) -> str:
    """A model may write the integer 7 as 7.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else dump_json(value)


def _joined(value: Any, it: Input, separator: str, escape: Any = _escaped) -> str:
    if isinstance(value, dict):
        between = "=" if it.explode else separator
        return separator.join(f"{escape(key)}{between}{escape(_text(item))}" for key, item in value.items())
    return separator.join(escape(_text(item)) for item in (value if isinstance(value, list) else [value]))


def _in_path(argument: str, it: Input, value: Any) -> str:
    if value is None or not unquote(_joined(value, it, "")).strip("/\\"):
        raise InvalidArguments(f"{argument}: it is part of the path, so it cannot be empty")
    match it.style:
        case "label":
            return "." + _joined(value, it, "." if it.explode else ",")
        case "matrix":
            return "".join(f";{_escaped(key)}={text}" for key, text in _pairs(it, value))
        case "json":
            return _escaped(dump_json(value))
        case _:
            return _joined(value, it, ",")


def _pairs(it: Input, value: Any) -> Iterator[tuple[str, str]]:
    """Keys, with their escaped values."""
    if it.style == "json":
        yield it.name, _escaped(dump_json(value))
    elif it.style == "deepObject":
        yield from _nested(it.name, value)
    elif it.explode and isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((it.name, item) for item in value)
        yield from ((key, _escaped(_text(item))) for key, item in items if item is not None)
    else:
        yield it.name, _joined(value, it, _SEPARATORS.get(it.style, ","))


def _nested(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """OpenAPI defines one level. Deeper ones are written as Stripe and PHP read them."""
    if not isinstance(value, dict | list):
        yield key, "" if value is None else _escaped(_text(value))
        return
    items: Iterable[tuple[Any, Any]] = value.items() if isinstance(value, dict) else enumerate(value)
    for inner, item in items:
        if re.search(r"[\[\]]", str(inner)):
            raise InvalidArguments(f"{key}: its keys cannot hold [ or ]")
        yield from _nested(f"{key}[{inner}]", item)


def _body(body: Body, value: Any) -> tuple[str, bytes]:
    if body.media_type not in (FORM, MULTIPART):
        return body.media_type, (dump_json(value) if "json" in body.media_type else _text(value)).encode()
    pairs = [pair for name, item in value.items() if item is not None for pair in _in_form(body, name, item)]
    if any(key == "_method" for key, _ in pairs):
        raise InvalidArguments("arguments: a form cannot have the key '_method'")
    if body.media_type == FORM:
        return FORM, "&".join(f"{_escaped(key)}={text}" for key, text in pairs).encode()
    boundary = secrets.token_hex(16)
    parts = [
        f'--{boundary}\r\nContent-Disposition: form-data; name="{quote(key, "[] ")}"\r\n\r\n'
        f"{unquote(text)}\r\n"
        for key, text in pairs
    ]
    return f"{MULTIPART}; boundary={boundary}", f"{''.join(parts)}--{boundary}--\r\n".encode()


def _in_form(body: Body, name: str, value: Any) -> Iterator[tuple[str, str]]:
    style, explode = body.styles.get(name, ("json" if isinstance(value, dict) else "form", True))
    return _pairs(Input("field", name, {}, False, style, explode), value)
