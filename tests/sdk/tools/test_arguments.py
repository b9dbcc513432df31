"""Each value that a model writes arrives as it was meant, or is refused in words that say what to mend."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, IntEnum
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, TypeVar
from uuid import UUID

import pytest
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    StrictInt,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypeAliasType, TypedDict

from sureloop.tools.arguments.signature import InvalidArguments
from sureloop_platform.catalog.vetting import schema_fault
from tests.sdk.bench import declared, gist

T = TypeVar("T")
EXACT = "1.000000000000000001"


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Level(IntEnum):
    LOW = 1


class Line(BaseModel):
    price: Decimal = Decimal(0)
    count: int = 1
    weight: float = 0
    note: str | None = "none"


class Tree(BaseModel):
    size: int = 1
    children: list["Tree"] = []


class Box(BaseModel, Generic[T]):
    item: T


class Text(BaseModel):
    type: Literal["text"]
    text: str
    value: bool = False


class Image(BaseModel):
    type: Literal["image"]
    image: dict[str, int] = {}
    value: int = 0


class Tolerant(BaseModel):
    model_config = ConfigDict(extra="ignore")
    size: int


class Renamed(BaseModel):
    size: int = Field(validation_alias=AliasChoices("size", "length"))


class Migrated(BaseModel):
    size: int

    @model_validator(mode="before")
    @classmethod
    def from_length(cls, data):
        return {"size": data["length"]} if "length" in data else data


class Point(NamedTuple):
    x: int
    y: int = 0


@dataclass
class Span:
    start: date
    days: int = 1


class Filter(TypedDict, total=False):
    limit: int


Block = Annotated[Text | Image, Field(discriminator="type")]
Nested = TypeAliasType("Nested", "int | list[Nested]")
Compact = Annotated[date, BeforeValidator(date.fromisoformat)]
Even = Annotated[int, AfterValidator(lambda number: number - number % 2)]


def parse(hint, written):
    def tool(x: hint): ...

    declaration = declared(tool)
    assert schema_fault(declaration.spec.parameters) is None
    return declaration.signature.parse(f'{{"x": {written}}}').x


@pytest.mark.parametrize(
    ("hint", "written", "value"),
    [
        (Decimal, EXACT, Decimal(EXACT)),
        (Decimal | None, "19.90", Decimal("19.90")),
        (Decimal | float, EXACT, Decimal(EXACT)),
        (Decimal | str, "1.5", Decimal("1.5")),
        (Annotated[Decimal, Field(gt=1)], EXACT, Decimal(EXACT)),
        (Sequence[Decimal], f"[{EXACT}]", [Decimal(EXACT)]),
        (dict[str, list[Line]], f'{{"a": [{{"price": {EXACT}}}]}}', {"a": [Line(price=Decimal(EXACT))]}),
        (Box[Decimal], f'{{"item": {EXACT}}}', Box[Decimal](item=Decimal(EXACT))),
        (Decimal, str(10**40 + 1), Decimal(10**40 + 1)),
        (int, str(10**40 + 1), 10**40 + 1),
        (int, "9007199254740993.0", 9007199254740993),
        (int, "1e22", 10**22),
        (int, '"12"', 12),
        (float, "0.1", 0.1),
        (bool, '"false"', False),
        (int | bool, "true", True),
        (Any, '{"a": [1.5, 2.0, null, true]}', {"a": [1.5, 2.0, None, True]}),
        (Annotated[str, Field(pattern=r"^\w+$")], '"Zoë"', "Zoë"),
        (str, '"nan"', "nan"),
        (Line, '{"count": null, "note": null}', Line(note=None)),
        (Span, '{"start": "2026-03-08", "days": null}', Span(date(2026, 3, 8))),
        (Filter, '{"limit": null}', {}),
        (Tree, '{"children": [{"size": null}]}', Tree(children=[Tree()])),
        (Block, '{"type": "image", "value": null}', Image(type="image")),
        (Text | Image, '{"type": "text", "text": "", "value": true}', Text(type="text", text="", value=True)),
        (Tolerant, '{"size": 1, "other": 2}', Tolerant(size=1)),
        (Line, '{"count": 2, "id": 7}', Line(count=2)),
        (Renamed, '{"length": 1}', Renamed(size=1)),
        (Migrated, '{"length": 1}', Migrated(size=1)),
        (Compact, '"20260308"', date(2026, 3, 8)),
        (Even, "3", 2),
        (Point, "[1]", Point(1, 0)),
        (tuple[int, Speed], '[1, "fast"]', (1, Speed.FAST)),
        (frozenset[int], "[1]", frozenset([1])),
        (Iterable[int], "[1]", [1]),
        (dict[int, date], '{"1": "2026-03-08"}', {1: date(2026, 3, 8)}),
        (dict[Speed, Level], '{"slow": 1}', {Speed.SLOW: Level.LOW}),
        (datetime, '"2026-03-08T10:00"', datetime.fromisoformat("2026-03-08T10:00")),
        (timedelta, '"PT1H"', timedelta(hours=1)),
        (UUID, f'"{UUID(int=1)}"', UUID(int=1)),
        (Path, '"1.5"', Path("1.5")),
        (NewType("Cents", int), "1", 1),
        (Nested, "[1, [2]]", [1, [2]]),
        (RootModel[list[Line]], "[{}]", RootModel[list[Line]]([Line()])),
    ],
)
def test_a_value_arrives_as_it_was_meant(hint, written, value):
    assert repr(parse(hint, written)) == repr(value)


@pytest.mark.parametrize(
    ("hint", "written", "said"),
    [
        (int, "true", "x: Input should be a valid integer"),
        (float | None, "false", "x: Input should be a valid number"),
        (Level, "true", "x: Input should be 1"),
        (Literal[1, 2], "true", "x: Input should be 1 or 2"),
        (list[Line], '[{}, {"count": true}]', "x.1.count: Input should be a valid integer"),
        (Text | Image, '{"type": "image", "value": true}', "x.value: Input should be a valid integer"),
        (Migrated, '{"size": true}', "x.size: Input should be a valid integer"),
        (Point, '{"x": true}', "x: Input should be a valid array"),
        (int, EXACT, "x: Input should be a valid integer"),
        (int, '"1.000"', "x: Input should be a valid integer"),
        (int, '"many"', "x: Input should be a valid integer"),
        (int, "null", "x: Input should be a valid integer"),
        (StrictInt, '"1"', "x: Input should be a valid integer"),
        (dict[str, int], '{"a": null}', "x.a: Input should be a valid integer"),
        (Line, '{"weight": "NaN"}', "x.weight: Input should be a valid number"),
        (Line, '{"weight": 1e999}', "The arguments are not valid JSON: 1e999 is not a JSON number"),
        (float, "NaN", "The arguments are not valid JSON: NaN is not a JSON number"),
        (datetime, '"20260308"', "x: Input should be a date and time, such as 2026-03-08T14:30:00+01:00"),
        (date, "0", "x: Input should be a date, such as 2026-03-08"),
        (dict[date, int], '{"0": 1}', "x.0: Input should be a date, such as 2026-03-08"),
        (time, "930", "x: Input should be a time, such as 14:30"),
        (timedelta, "30", "x: Input should be a duration, such as PT1H30M"),
        (Speed, '"quick"', "x: Input should be 'slow' or 'fast'"),
        (dict[Speed, int], '{"quick": 1}', "x.quick: This key should be 'slow' or 'fast'"),
        (Line, '{"cuont": 2}', "x.cuont: Unknown field. The fields are: price, count, weight, note"),
        (Filter, '{"id": 7}', "x.id: Unknown field. The fields are: limit"),
        (Span, "{}", "x.start: Field required"),
        (Iterable[int], '[1, "a"]', "x.1: Input should be a valid integer"),
        (Even | Literal["all"], '"some"', "x: Input should be a valid integer, or 'all'"),
        (str | list[Even], '[2, "a"]', "x.1: Input should be a valid integer"),
        (Nested, '[[1, "a"]]', "x.0.1: Input should be a valid integer, or a valid array"),
        (Block, '{"type": "text", "text": 5}', "x.text: Input should be a valid string"),
        (
            Block,
            '{"type": "image", "image": {"value": 1}, "value": []}',
            "x.value: Input should be a valid integer",
        ),
        (Block, '{"type": "video"}', "x.type: Input should be one of 'text', 'image'"),
        (Block, '{"text": ""}', "x.type: Field required"),
        (Text | Image, '{"type": "text"}', "x.text: Field required"),
        (Text | Image, '{"type": "video"}', "x.type: Input should be 'text', or 'image'"),
        (Span | Line, '{"start": "2026-03-08", "days": []}', "x.days: Input should be a valid integer"),
        (Span | Line, '{"count": []}', "x.count: Input should be a valid integer"),
    ],
)
def test_a_refusal_names_the_field_and_what_it_should_be(hint, written, said):
    with pytest.raises(InvalidArguments) as refusal:
        parse(hint, written)
    assert str(refusal.value) == said


def test_a_refusal_stays_short():
    with pytest.raises(InvalidArguments, match=r"^x\.0, x\.1, .{,60}; and more$"):
        parse(list[int], str([[]] * 5000))


def test_null_gives_the_default_unless_none_is_a_value():
    def search(
        size: int = 10,
        after: str = None,  # noqa: RUF013
        near: str | None = "here",
        tags: list[str] = Field(default_factory=list),  # noqa: B008
    ): ...

    parsed = declared(search).signature.parse('{"size": null, "after": null, "near": null, "tags": null}')
    assert parsed == {"size": 10, "after": None, "near": None, "tags": []}


def test_an_alias_is_the_name_that_the_model_sees_and_a_hidden_argument_is_out_of_its_reach():
    def send(sender: Annotated[str, Field(alias="from")], role: SkipJsonSchema[str] = "guest"): ...

    signature = declared(send).signature
    assert list(signature.schema["properties"]) == ["from"]
    assert signature.parse('{"from": "ann"}') == {"sender": "ann", "role": "guest"}
    with pytest.raises(
        InvalidArguments, match=r"^role: Unknown field. The fields are: from; from: Field required$"
    ):
        signature.parse('{"role": "admin"}')


def test_a_validator_sees_earlier_arguments_by_their_names():
    def after_start(end, info):
        assert end > info.data["start"], "must be after start"
        return end

    def book(
        start: int,
        end: Annotated[int, AfterValidator(after_start)],
        remind: int = Field(default_factory=lambda earlier: earlier["start"]),
    ): ...

    with pytest.raises(InvalidArguments, match=r"^end: .*must be after start[^;]*$"):
        declared(book).signature.parse('{"start": 2, "end": 1}')


def test_a_default_that_json_cannot_hold_applies_without_being_shown():
    unset = object()

    def find(below: float = math.inf, after: str = unset, day: date = date(2026, 3, 8)): ...

    tool = declared(find)
    assert [field.get("default") for field in tool.spec.parameters["properties"].values()] == [
        None,
        None,
        "2026-03-08",
    ]
    assert tool.signature.parse("{}") == {"below": math.inf, "after": unset, "day": date(2026, 3, 8)}


async def test_a_decimal_reaches_the_tool_exact(lite):
    @lite.toolset.tool(effect="read")
    def echo(amount: Decimal):
        return str(amount)

    call = lite.call("echo").model_copy(update={"arguments": f'{{"amount": {EXACT}}}'})
    assert gist(await (await lite.start()).answer(call)) == EXACT
