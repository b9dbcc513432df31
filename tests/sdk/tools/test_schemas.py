"""The runner's check of arguments against a schema that a tool came with."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop.tools.arguments.schemas import SchemaSignature
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop_platform.catalog.vetting import schema_fault

TEXT, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def verdict(schema, **arguments):
    """What the tool would get, or why it is refused."""
    try:
        return dict(SchemaSignature(schema, "").parse(json.dumps(arguments)))
    except InvalidArguments as invalid:
        return str(invalid)


@pytest.mark.parametrize("draft", [None, "http://json-schema.org/draft-04/schema#", "mine"])
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"maximum": 9, "exclusiveMaximum": False}, 9, 10),
        ({"exclusiveMinimum": 0}, 0.5, 0),
        ({"items": [TEXT, NUMBER], "additionalItems": False}, ["x", 1], ["x", 1, 2]),
        ({"items": [TEXT, {"$ref": "#/properties/a/items/0"}]}, ["x", "y"], ["x", 1]),
        ({"properties": {"b": {"required": True}}}, {"b": 1}, {}),
        ({"dependencies": {"b": ["c"]}}, {"b": 1, "c": 2}, {"b": 1}),
        ({"id": "a", "type": "Int", "examples": 1, "maximum": float("inf")}, 1, "1"),
        ({"type": "string", "nullable": True}, None, 1),
        ({"type": "object", "properties": [], "required": None}, {}, 1),
        ({"multipleOf": 0.01}, 0.07, 0.075),
    ],
)
def test_any_draft_is_checked_and_offered_as_the_newest(draft, schema, good, bad):
    whole = fields("a", a=schema) | {"$schema": draft}
    assert verdict(whole, a=good) == {"a": good}
    assert verdict(whole, a=bad).startswith("a")
    assert schema_fault(SchemaSignature(whole, "").schema) is None


def test_fields_that_are_named_like_keywords_and_data_that_looks_like_a_schema_are_kept():
    schema = fields("id", id=TEXT, required=TEXT, type={"default": {"id": None}, "enum": [{"id": None}]})
    assert SchemaSignature(schema, "").schema == schema


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": r"^\w+$"}, "Zoë"),  # Python
        ({"pattern": r"^\W+$"}, "ë"),  # JavaScript
        ({"pattern": "^.{2}$"}, "😀"),
        ({"pattern": "^[a-z]+$"}, "a\n"),
        ({"pattern": r"^\<b\>$"}, "<b>"),
        ({"pattern": "^[a&&b]$"}, "&"),
        ({"pattern": "^[[a]]$"}, "[]"),
        ({"pattern": r"^(?<x>a)\k<x>$"}, "aa"),
        ({"not": {"pattern": "^(?=x)"}}, "a"),
        ({"oneOf": [{"pattern": "^(?=x)"}, {"pattern": "^(?!x)"}]}, "a"),
        ({"if": {"pattern": "^(?=x)"}, "then": False}, "a"),
        ({"patternProperties": {r"^\p{L}+$": NUMBER}, "additionalProperties": False}, {"é": 1}),
        ({"patternProperties": {r"^\p{L}+$": NUMBER}, "unevaluatedProperties": False}, {"é": 1}),
    ],
)
def test_what_some_regex_engine_accepts_is_left_to_the_tool(schema, value):
    assert verdict(fields(a=schema), a=value) == {"a": value}


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"pattern": r"^\d{4}-[A-Z]+$"}, "12-A"),
        ({"pattern": "^[a-z]+$"}, "é"),
        ({"not": {"pattern": "^x"}}, "x"),
        ({"patternProperties": {"^x": NUMBER}}, {"x": "1"}),
        ({"patternProperties": {"^(a+)+$": NUMBER}, "additionalProperties": False}, {"a" * 99 + "!": 1}),
    ],
)
def test_what_every_regex_engine_refuses_is_refused(schema, value):
    assert verdict(fields(a=schema), a=value).startswith("a")


def test_null_for_an_optional_field_that_refuses_it_is_left_out_at_any_depth():
    row = {"anyOf": [NULL, {"$ref": "#/$defs/Row"}]}
    schema = fields(size=NUMBER, kind={"enum": ["a"]}, either={"anyOf": [TEXT, NUMBER]}, rows={"items": row})
    schema["$defs"] = {"Row": fields(note=TEXT, due={"type": ["string", "null"]})}
    rows = [None, {"note": None, "due": None}]
    assert verdict(schema, size=None, kind=None, either=None, rows=rows) == {"rows": [None, {"due": None}]}


CAT, DOG = fields("kind", kind={"const": "cat"}), fields("age", kind={"const": "dog"}, age=NUMBER)


@pytest.mark.parametrize(
    ("schema", "value", "said"),
    [
        (TEXT, None, "arguments: 'a' is a required property"),
        ({"items": TEXT}, ["x", None], "a.1: None is not of type 'string'"),
        ({"additionalProperties": TEXT}, {"b": None}, "a.b: None is not of type 'string'"),
        ({"items": fields("b")}, [{}], "a.0: 'b' is a required property"),
        ({"anyOf": [NULL, fields(b=NUMBER)]}, {"b": "x"}, "a.b: 'x' is not of type 'number'"),
        ({"anyOf": [NULL, TEXT | {"enum": ["x"]}]}, "y", "a: 'y' is not one of ['x']"),
        ({"oneOf": [CAT, DOG]}, {"kind": "dog", "age": "x"}, "a.age: 'x' is not of type 'number'"),
        (
            {"additionalProperties": False},
            {"b": 1},
            "a: Additional properties are not allowed ('b' was unexpected)",
        ),
        (fields(b=False), {"b": 1}, "a.b: 1 should not be valid under {}"),
    ],
)
def test_a_refusal_names_the_field_to_mend(schema, value, said):
    assert verdict(fields("a", a=schema), a=value) == said


KEYWORDS = st.sampled_from(
    [
        *("type", "properties", "required", "items", "additionalItems", "anyOf", "oneOf", "not", "enum", "a"),
        *("dependencies", "dependentRequired", "minimum", "exclusiveMinimum", "nullable", "multipleOf"),
        *("pattern", "patternProperties", "additionalProperties", "$ref", "$schema"),
    ]
)
JSON = st.recursive(
    st.sampled_from([None, True, False, 0, 1.5, "", "a", "(", "#", "object", "string"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.dictionaries(KEYWORDS, JSON, max_size=3), JSON)
def test_any_schema_is_refused_with_a_reason_or_is_one_that_the_catalog_takes(schema, value):
    for whole, arguments in ((schema, value), (fields(a=schema), {"a": value})):
        try:
            signature = SchemaSignature(whole, "")
        except ValueError:
            continue
        assert schema_fault(signature.schema) is None
        with suppress(InvalidArguments):
            signature.parse(json.dumps(arguments))
