from datetime import date
from enum import Enum
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from sureloop import Ask, Card, Link, Tool, ToolContext, Toolset
from sureloop.tools.arguments.signature import InvalidArguments
from sureloop.tools.runner.results import outcome_of
from tests.sdk.bench import declared


class Item(BaseModel):
    sku: str


def plain():
    pass


def test_the_schema_comes_from_the_signature_and_the_words_from_the_docstring():
    shop = Toolset("shop")

    @shop.tool
    def refund(ctx: ToolContext, order_id: str, reason: Literal["late", "broken"] = "late"):
        """Refund an order.

        Args:
            order_id: As on the receipt.
        """
        return order_id

    [spec] = shop.specs
    assert refund(None, "unchanged") == "unchanged"
    assert (spec.name, spec.description) == ("refund", "Refund an order.")
    assert (spec.effect, spec.approval, spec.timeout) == ("write", "if_untrusted", 30)
    assert spec.parameters == {
        "type": "object",
        "additionalProperties": False,
        "required": ["order_id"],
        "properties": {
            "order_id": {"type": "string", "description": "As on the receipt."},
            "reason": {"type": "string", "enum": ["late", "broken"], "default": "late"},
        },
    }


def test_arguments_arrive_as_their_declared_types_whatever_their_names():
    def order(
        items: list[Item],
        day: date,
        _id: Annotated[int, Field(gt=0)],
        schema: str = Field("s", max_length=3),
        *,
        model_config: str | None = None,
    ):
        pass

    signature = declared(order).signature
    assert list(signature.schema["properties"]) == ["items", "day", "_id", "schema", "model_config"]
    assert signature.parse('{"items": [{"sku": "a"}], "day": "2026-03-08", "_id": 1}') == {
        "items": [Item(sku="a")],
        "day": date(2026, 3, 8),
        "_id": 1,
        "schema": "s",
        "model_config": None,
    }
    with pytest.raises(InvalidArguments, match=r"^items\.0\.sku: .*; _id: .*; schema: "):
        signature.parse('{"items": [{}], "day": "2026-03-08", "_id": 0, "schema": "long"}')


def test_the_context_is_never_in_the_schema():
    def by_name(ctx): ...
    def by_type(who: ToolContext): ...
    def optional(who: "ToolContext | None" = None): ...

    for function in (by_name, by_type, optional):
        assert declared(function).spec.parameters["properties"] == {}


def test_a_class_declares_a_tool_by_its_attributes():
    class LookUpOrder(Tool):
        """Find an order."""

        effect = "read"
        scopes = ("orders:read",)
        directory = "an attribute of its own"

        def approval(self, ctx, args):
            return Ask("Sure?")

        async def run(self, order_id: str): ...

    for form in (LookUpOrder, LookUpOrder()):
        spec = declared(form, timeout=5).spec
        assert (spec.name, spec.description, spec.timeout) == ("look_up_order", "Find an order.", 5)
        assert (spec.effect, spec.scopes, spec.runner_asks) == ("read", ("orders:read",), True)
        assert list(spec.parameters["properties"]) == ["order_id"]


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"name": "two words"}, "a name is"),
        ({"effect": "delete"}, "effect is read, idempotent or write"),
        ({"approval": True}, "approval is always"),
        ({"scopes": "orders:write"}, "scopes is a list"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": float("inf")}, "finite"),
        ({"concurrency": 0}, "above 0"),
        ({"transactional": True}, "async def"),
        ({"direct": True}, "only a read tool"),
        ({"aproval": "always"}, "no option `aproval`"),
    ],
)
def test_a_wrong_option_is_refused_with_its_rule(options, rule):
    with pytest.raises((ValueError, TypeError), match=rule) as raised:
        declared(plain, **options)
    assert options.get("name", "plain") in str(raised.value)


def test_what_cannot_be_a_tool_is_refused():
    def anything(**arguments): ...

    def yields():
        yield

    async def streams():
        yield

    class Misspelt(Tool):
        aproval = "always"

        def run(self): ...

    for subject, rule in [
        (anything, "Name each argument"),
        (yields, "cannot yield"),
        (streams, "cannot yield"),
        (Misspelt, "Use `approval`"),
        (Tool, "`run` method"),
        ("refund", "not a function"),
    ]:
        with pytest.raises((ValueError, TypeError), match=rule):
            declared(subject)


def test_a_toolset_needs_a_plain_name_a_real_migrations_folder_and_distinct_tools(tmp_path):
    with pytest.raises(ValueError, match="cannot name a toolset"):
        Toolset("my.shop")
    with pytest.raises(ValueError, match="no migrations folder"):
        Toolset("shop", migrations=tmp_path / "missing")
    shop = Toolset("shop")
    shop.add(plain)
    with pytest.raises(ValueError, match="already has a tool called plain"):
        shop.add(plain)


@pytest.mark.parametrize("target", ["javascript:alert(1)", " Java\tScript:x", "data:text/html,x"])
def test_a_link_cannot_run_a_script(target):
    with pytest.raises(ValueError, match="a link is a path"):
        Link(label="Open", target=target)


def test_models_enums_defaults_and_descriptions_reach_the_schema():
    class Speed(Enum):
        SLOW = "slow"
        FAST = "fast"

    class Address(BaseModel):
        city: str = Field(description="In English.")

    class Ship(Tool):
        """Send a parcel."""

        def run(self, to: Address, speed: Speed = Speed.SLOW):
            """
            Args:
                to: Where it goes.
                speed: Fast costs
                    more.
            """

    tool = declared(Ship)
    properties, named = tool.spec.parameters["properties"], tool.spec.parameters["$defs"]
    assert tool.spec.description == "Send a parcel."
    assert properties == {
        "to": {"$ref": "#/$defs/Address", "description": "Where it goes."},
        "speed": {"$ref": "#/$defs/Speed", "default": "slow", "description": "Fast costs\nmore."},
    }
    assert named["Speed"]["enum"] == ["slow", "fast"]
    assert named["Address"]["properties"]["city"]["description"] == "In English."
    assert tool.signature.parse('{"to": {"city": "Oslo"}, "speed": "fast"}').speed is Speed.FAST


def test_a_typed_card_checks_its_data_and_its_links():
    class ItemCard(Card[Item]):
        type: str = "item.v2"

    outcome = outcome_of(ItemCard(data={"sku": "a"}))
    assert outcome.card_type == "item.v2"
    assert outcome.content == '{"type":"item.v2","version":"v2","data":{"sku":"a"},"actions":[]}'
    with pytest.raises(ValueError, match=r"data\.sku"):
        ItemCard(data={})
    with pytest.raises(ValueError, match="a link is a path"):
        ItemCard(data=Item(sku="a"), actions=[{"label": "Open", "target": "javascript:alert(1)"}])
