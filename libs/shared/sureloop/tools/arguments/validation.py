"""Checking a call's arguments against a JSON Schema, without refusing what the tool itself would take."""

import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache, partial, reduce
from itertools import islice, pairwise
from operator import getitem
from typing import Any

import jsonschema
import referencing
from jsonschema import Draft202012Validator, ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema

from sureloop.protocol.text import dump_json, shorten

_STOCK: dict[str, Callable[..., Iterable[ValidationError]]] = Draft202012Validator.VALIDATORS
# Engines disagree on a bracket or a doubled operator within a class, on some escapes, and on `{,3}`.
_DISPUTED_SYNTAX = re.compile(r"\[[^\]\[]*\[|\[\^?\]|\\\]|&&|--|~~|\\[<>]|\{,")
# Beyond ASCII, they also disagree on what a letter, a digit, a space or one character is.
_DISPUTED_BEYOND_ASCII = re.compile(r"\\[wWdDsSbB]|\.|\[\^")


class Validator:
    def __init__(self, schema: dict[str, Any]) -> None:
        """Raises `ValueError` unless the schema is valid in draft 2020-12."""
        try:
            Draft202012Validator.check_schema(schema, format_checker=None)
        except jsonschema.SchemaError as error:
            raise ValueError(f"its schema is not valid: {_describe(error)}") from None
        # How often a pattern has been left to the tool.
        self._doubts = 0
        keywords: dict[str, Any] = {
            "pattern": self._pattern,
            "patternProperties": self._pattern_properties,
            "additionalProperties": self._additional_properties,
            "multipleOf": _multiple_of,
            **{keyword: partial(self._unless_in_doubt, keyword) for keyword in ("not", "oneOf", "if")},
        }
        if '"patternProperties"' in dump_json(schema):
            keywords["unevaluatedProperties"] = lambda *_: ()  # It would run the patterns through `re`.
        # The registry is empty, or a reference would be fetched.
        self._validator = jsonschema.validators.extend(Draft202012Validator, keywords)(
            schema, registry=referencing.Registry()
        )

    def drop_refused_nulls(self, arguments: Any) -> None:
        """Many models write `null` for a field that they mean to leave out."""
        for error in list(_causes(self._validator.iter_errors(arguments))):
            if _is_refused_null(error):
                *parents, name = error.absolute_path
                reduce(getitem, parents, arguments).pop(name, None)

    def problems(self, arguments: Any) -> list[str]:
        """The first few, each beginning with the path of its field."""
        errors = islice(_causes(self._validator.iter_errors(arguments)), 3)
        return list(dict.fromkeys(map(_describe, errors)))

    def _matches(self, regex: str, text: str) -> bool | None:
        """None if the tool's own engine might say otherwise than ours."""
        matcher = _matcher(regex)
        # In Python and PCRE, `$` also matches before a final line break.
        if (
            matcher is None
            or (not text.isascii() and _DISPUTED_BEYOND_ASCII.search(regex))
            or (text.endswith("\n") and matcher(text) != matcher(text[:-1]))
        ):
            self._doubts += 1
            return None
        return matcher(text)

    def _pattern(self, _: Any, regex: str, value: Any, __: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and self._matches(regex, value) is False:
            yield ValidationError(f"{value!r} does not match {regex!r}")

    def _pattern_properties(
        self, validator: Any, patterns: dict[str, Any], value: Any, _: Any
    ) -> Iterator[ValidationError]:
        for name in value if isinstance(value, dict) else ():
            for regex, schema in patterns.items():
                if self._matches(regex, name):
                    yield from validator.descend(value[name], schema, path=name, schema_path=regex)

    def _additional_properties(
        self, validator: Any, rule: Any, value: Any, schema: dict[str, Any]
    ) -> Iterator[ValidationError]:
        if isinstance(value, dict):
            patterns = schema.get("patternProperties", ())
            unmatched = {
                name: item
                for name, item in value.items()
                if all(self._matches(regex, name) is False for regex in patterns)
            }
            named = {"properties": schema.get("properties", {})}
            yield from _STOCK["additionalProperties"](validator, rule, unmatched, named)

    def _unless_in_doubt(self, keyword: str, *details: Any) -> list[ValidationError]:
        """Under these keywords, letting a pattern pass could be the very reason for a refusal."""
        doubts = self._doubts
        errors = list(_STOCK[keyword](*details))
        # An error with a context says that no alternative fitted, even with the benefit of the doubt.
        return [error for error in errors if self._doubts == doubts or (keyword == "oneOf" and error.context)]


@lru_cache(maxsize=1024)
def _matcher(regex: str) -> Callable[[str], bool] | None:
    """Pydantic's engine takes linear time, where `re` could stall the runner for hours."""
    if _DISPUTED_SYNTAX.search(regex):
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=regex)).isinstance_python
    except SchemaError:
        return None  # It has no lookahead, for one.


def _multiple_of(validator: Any, step: float, value: Any, _: Any) -> Iterator[ValidationError]:
    """By the numbers as written. In floating point, 0.07 is no multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value!r} is not a multiple of {step}")


def _causes(errors: Iterable[ValidationError]) -> Iterator[ValidationError]:
    """Where a value fits none of several alternatives, the errors of the one that it comes nearest."""
    for error in errors:
        alternatives: dict[object, list[ValidationError]] = {}
        for inner in error.context or ():
            # An alternative that is simply `false` has no path.
            alternatives.setdefault(next(iter(inner.relative_schema_path), None), []).append(inner)
        if alternatives:
            yield from _causes(min(alternatives.values(), key=_distance))
        else:
            yield error


def _distance(errors: list[ValidationError]) -> tuple[bool, bool, int, int]:
    wrong_type = any(error.validator == "type" and not error.path for error in errors)
    wrong_tag = any(_is_wrong_tag(error) for error in errors)
    return wrong_type, wrong_tag, sum(not _is_refused_null(error) for error in errors), len(errors)


def _is_wrong_tag(error: Any) -> bool:
    """A field with only one allowed value, such as `kind`, tells the alternatives apart."""
    has_one_value = error.validator == "const" or (
        error.validator == "enum" and len(error.validator_value) == 1
    )
    return has_one_value and len(error.path) == 1


def _is_refused_null(error: ValidationError) -> bool:
    """Only in a field that the schema names. In a list or a free-form map, `null` is not a way to omit."""
    if error.instance is not None or not error.absolute_path:
        return False
    return ("properties", error.absolute_path[-1]) in pairwise(error.absolute_schema_path)


def _describe(error: ValidationError | jsonschema.SchemaError) -> str:
    path, message = ".".join(map(str, error.absolute_path)) or "arguments", error.message
    # The value comes first, and the reason last.
    message = message if len(message) < 300 else f"{message[:80]}…{message[-200:]}"
    return f"{shorten(path, 100)}: {message}"
