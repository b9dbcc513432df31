"""A form as plain questions, and their answers as its content."""

import pytest
from pydantic import ValidationError

from sureloop.tools.mcp.forms import Form

SIZES = {"enum": ["s", "l"], "enumNames": ["Small", "Large"]}
PETS = {
    "type": "array",
    "maxItems": 2,
    "items": {"anyOf": [{"const": c, "title": c.title()} for c in ("cat", "dog", "eel")]},
}


def fill(fields, *answers, required=None, locale="en", **more):
    schema = {"properties": fields, "required": list(fields) if required is None else required}
    return Form.model_validate({"message": "How?", "requestedSchema": schema, **more}).fill(
        iter(answers), "shop", locale
    )


@pytest.mark.parametrize(
    ("field", "unfit", "cause", "answer", "value"),
    [
        ({"type": "boolean"}, "maybe", "one of the choices", "no.", False),
        (SIZES, "medium", "one of the choices", "large", "l"),
        ({"oneOf": [{"const": "#f00", "title": "Red"}]}, "1", "one of the choices", "#f00", "#f00"),
        (PETS, "cat, dog, eel", "(at most 2)", "Dog, cat", ["dog", "cat"]),
        ({"type": "integer", "minimum": 1}, "0", "whole number (at least 1)", " 7 ", 7),
        ({"type": "number"}, "nan", "a number", "2.5", 2.5),
        ({"maxLength": 3}, "Anne", "(characters: at most 3)", "Ann", "Ann"),
        ({}, " ", "a text", "Skip", "Skip"),
        ({"format": "email"}, "ann", "an email address", "ann@example.com", "ann@example.com"),
        ({"format": "date"}, "2031-02-29", "a date", "2032-02-29", "2032-02-29"),
        (
            {"format": "date-time"},
            "2031-02-01T09:00",
            "a time",
            "2031-02-01 09:00Z",
            "2031-02-01T09:00:00+00:00",
        ),
    ],
)
def test_an_answer_that_does_not_fit_is_asked_again_with_the_cause(field, unfit, cause, answer, value):
    first_line = fill({"it": field}, unfit).text.splitlines()[0]
    assert first_line.startswith("That answer does not fit.")
    assert cause in first_line
    assert fill({"it": field}, unfit, unfit, answer) == {"action": "accept", "content": {"it": value}}
    assert fill({"it": field}, unfit, unfit, unfit) == {"action": "cancel"}


def test_each_field_is_a_question_and_an_optional_one_may_be_skipped():
    fields = {"size": SIZES | {"title": "Size"}, "gift": {"type": "boolean", "default": False}, "note": {}}
    first, second = fill(fields, required=["size"]), fill(fields, "Small", required=["size"], locale="zh-CN")
    assert (first.text, first.choices) == ("shop asks: How?\nSize (1/3)", ("Small", "Large"))
    assert second.choices == ("是", "否", "跳过")
    assert fill(fields, "Small", "跳过", "skip", required=["size"])["content"] == {"size": "s", "gift": False}
    assert fill(fields, "Small", None) == {"action": "decline"}


def test_a_form_without_fields_and_a_link_ask_for_consent():
    assert [fill({}, word)["action"] for word in ("Yes", "No")] == ["accept", "decline"]
    assert "https://pay.example/1" in fill({}, url="https://pay.example/1").text
    assert fill({}, "Yes", url="https://pay.example/1") == {"action": "accept"}


@pytest.mark.parametrize(
    ("fields", "more"),
    [({"it": {"type": "object"}}, {}), ({"it": {"type": "array"}}, {}), ({}, {"url": "javascript:pay()"})],
)
def test_what_cannot_be_asked_in_words_is_refused(fields, more):
    with pytest.raises(ValidationError):
        fill(fields, **more)
