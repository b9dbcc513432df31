"""What an author writes about a tool reaches the model, once."""

from dataclasses import dataclass
from enum import Enum
from typing import Annotated, NamedTuple

import pytest
from pydantic import BaseModel, Field
from typing_extensions import Doc, TypeAliasType, TypedDict

from sureloop import Tool
from tests.sdk.bench import declared


def read(docstring):
    def pay(ctx, cents: int, payee: str = ""): ...

    pay.__doc__ = docstring
    spec = declared(pay).spec
    return spec.description, words(spec.parameters)


def words(schema):
    return {
        name: field["description"] for name, field in schema["properties"].items() if "description" in field
    }


@pytest.mark.parametrize(
    ("arguments", "after"),
    [
        ("Args:\n    cents: How much.\n    payee: To whom.", "Never pay twice."),
        (
            "Args:\n    cents (int): How much.\n    payee (str, optional): To whom.",
            "Returns:\n    payee: Who.",
        ),
        ("Arguments:\n  cents -- How much.\n  payee -- To whom.", "Examples:\n    >>> pay(1)\n    'ok'"),
        (
            "Args:\n    ctx: The context.\n    cents: How much.\nKeyword Args:\n    payee: To whom.",
            "Note: Slow.",
        ),
        ("Args:\ncents: How much.\npayee: To whom.", "Raises:\n    ToolError: If it is too much."),
        (
            "Args:\n    cents:\n        How much.\n\n    payee: To whom.",
            "Returns: A receipt.\n- cents: Paid.",
        ),
        (
            "Parameters\n----------\ncents : int\n    How much.\npayee\n    To whom.",
            "Returns\n-------\ncents : int\n    What was paid.",
        ),
        (":param int cents: How much.\n:param payee: To whom.\n:type payee: str", ":returns: A receipt."),
        (
            "@param cents: How much.\n@type cents: int\n@param payee: To whom.",
            "@raise ToolError: If refused.",
        ),
        (
            "## Parameters\n\n- `cents` (int): How much.\n- **payee** - To whom.",
            "## Returns\n\n- `payee`: Who.",
        ),
        ("**Args:**\n* **cents:** How much.\n* `payee`: To whom.", "Never pay twice."),
        ("参数：\n    cents：How much.\n    payee（str）：To whom.", "返回：\n    收据。"),
    ],
)
def test_each_style_gives_the_arguments_their_words_and_keeps_the_rest(arguments, after):
    said = {"cents": "How much.", "payee": "To whom."}
    for gap in ("\n", "\n\n"):
        description, found = read(f"Pay someone.\n\n{arguments}{gap}{after}")
        assert (description, found) == (f"Pay someone.\n\n{after}", said)


@pytest.mark.parametrize(
    ("section", "said"),
    [
        ("Args:\n    cents (int, in US cents): How much.", "How much. (int, in US cents)"),
        (
            "Args:\n    cents: One of:\n        - 1: little\n\n        - 9: much",
            "One of:\n- 1: little\n\n- 9: much",
        ),
        ("Args:\n    cents: How much\n    to pay now.", "How much\nto pay now."),
        ("Args:\n    cents: How much (at most): 5.", "How much (at most): 5."),
        ("Parameters\n----------\ncents : {1, 5}\n    A coin.", "A coin. ({1, 5})"),
    ],
)
def test_all_that_is_said_of_an_argument_is_kept(section, said):
    assert read(f"Pay.\n\n{section}") == ("Pay.", {"cents": said})


def test_what_describes_no_argument_stays_in_the_description():
    docstring = "Pay.\n\nArgs:\n    amount: Renamed since.\n        cents: Not an entry.\n    payee: To whom."
    assert read(docstring) == (docstring.rpartition("\n")[0], {"payee": "To whom."})
    assert read("Args:\n    cents: How much.") == ("", {"cents": "How much."})


def test_a_class_and_its_run_method_are_both_heard():
    class Pay(Tool):
        """Pay someone."""

        def run(self):
            """Never pay twice."""

    assert declared(Pay).spec.description == "Pay someone.\n\nNever pay twice."


Sku = TypeAliasType("Sku", Annotated[str, "As on the label."])


def test_words_in_annotations_join_those_of_the_docstring_without_repeating_them():
    def order(
        a: Annotated[str, "Plain."],
        b: Annotated[str, Doc("Documented.")] | None,
        c: list[Sku],
        d: Annotated[int, Field(description="In cents.")],
        e: Annotated[int, Field(alias="E"), "How many."],
        f: int = Field(1, description="The same."),
    ):
        """Order.

        Args:
            d: The price.
            e: How many. Never zero.
            f: The same.
        """

    assert words(declared(order).spec.parameters) == {
        "a": "Plain.",
        "b": "Documented.",
        "c": "As on the label.",
        "d": "In cents.\nThe price.",
        "E": "How many. Never zero.",
        "f": "The same.",
    }


class Base(BaseModel):
    city: str
    """In English."""


class AsModel(Base):
    """A place."""

    code: Annotated[str, "Five digits."]


@dataclass
class AsDataclass:
    """A place."""

    city: str
    """In English."""
    code: Annotated[str, Doc("Five digits.")]


class AsDict(TypedDict):
    """A place."""

    city: str
    """In English."""
    code: Annotated[str, "Five digits."]


def definition(kind):
    def send(to: kind): ...

    return declared(send).spec.parameters["$defs"][kind.__name__]


@pytest.mark.parametrize("kind", [AsModel, AsDataclass, AsDict])
def test_a_nested_class_brings_its_own_words(kind):
    assert definition(kind)["description"] == "A place."
    assert words(definition(kind)) == {"city": "In English.", "code": "Five digits."}


def test_a_named_tuples_positions_and_an_enums_members_are_explained():
    class Point(NamedTuple):
        lon: float
        """East is positive."""
        lat: float

    class Speed(Enum):
        """How soon."""

        SLOW = "slow"
        """In a week."""

    assert definition(Point)["prefixItems"] == [
        {"type": "number", "title": "lon", "description": "East is positive."},
        {"type": "number", "title": "lat"},
    ]
    assert "description" not in definition(Point)
    assert definition(Speed)["description"] == "How soon.\nslow: In a week."
