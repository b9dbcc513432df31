"""Whatever can be called can be a tool. Here every annotation is text."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Required, TypedDict, Unpack

import pytest
from pydantic import BaseModel

from sureloop import Tool, Toolset
from tests.sdk.bench import declared, gist

if TYPE_CHECKING:
    from decimal import Decimal

    import sureloop
    from sureloop import ToolContext


def test_only_the_models_arguments_need_to_resolve():
    def by_name(ctx: ToolContext, cents: int) -> Decimal: ...
    def by_type(cents: int, who: sureloop.ToolContext | None = None) -> Decimal: ...

    for function, context in ((by_name, "ctx"), (by_type, "who")):
        signature = declared(function).signature
        assert (signature.context_parameter, list(signature.schema["properties"])) == (context, ["cents"])


class Priced(BaseModel):
    price: Decimal


class Client:
    pass


def test_an_argument_that_cannot_be_used_is_named():
    def pay(payee: str, amount: Decimal): ...
    def buy(payee: str, item: Priced): ...
    def ask(payee: str, client: Client): ...

    for function, said in [
        (pay, r"shop\.pay: the type of `amount` cannot be resolved .*'Decimal'.*TYPE_CHECKING"),
        (buy, r"shop\.buy: a model cannot write `item` .*'Decimal' is not defined"),
        (ask, r"shop\.ask: a model cannot write `client` .*`ctx.state`"),
    ]:
        with pytest.raises(ValueError, match=said):
            declared(function)


def test_a_type_may_belong_to_the_enclosing_function_or_class():
    class Local(BaseModel):
        size: int

    class Pack(Tool):
        class Inner(BaseModel):
            size: int

        def run(self, a: Local, b: Inner): ...

    assert list(declared(Pack).spec.parameters["$defs"]) == ["Inner", "Local"]


class Paging(TypedDict, total=False):
    size: Required[Annotated[int, "Rows on a page."]]
    after: str


def test_unpacked_keywords_are_arguments():
    def search(query: str, **paging: Unpack[Paging]): ...

    signature = declared(search).signature
    assert signature.schema["required"] == ["query", "size"]
    assert signature.schema["properties"]["size"]["description"] == "Rows on a page."
    assert signature.parse('{"query": "a", "size": 1, "after": null}') == {"query": "a", "size": 1}


async def greet(key: Decimal, name: str):
    """Greet someone.

    Args:
        key: Ours.
        name: Whom.
    """
    return f"{key} {name}"


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


@dataclass
class Greet:
    key: str

    async def __call__(self, name: Annotated[str, "Whom."]):
        """Greet someone."""
        return f"{self.key} {name}"

    @logged
    def greet(self, ctx: ToolContext, name: Annotated[str, "Whom."], /):
        """Greet someone."""
        return f"{self.key} {name}"


@pytest.mark.parametrize(
    "subject",
    [
        functools.partial(greet, key="secret"),
        functools.update_wrapper(functools.partial(greet, key="secret"), greet),
        functools.partial(logged(greet), key="secret"),
        Greet("secret"),
        Greet("secret").greet,
    ],
)
async def test_each_kind_of_callable_is_described_and_called(lite, subject):
    lite.toolset.add(subject, effect="read")
    [spec] = lite.toolset.specs
    assert (spec.name, spec.description) == ("greet", "Greet someone.")
    assert spec.parameters["properties"] == {"name": {"type": "string", "description": "Whom."}}
    replica = await lite.start()
    assert gist(await replica.answer(lite.call("greet", {"name": "Ann"}))) == "secret Ann"
    assert (
        gist(await replica.answer(lite.call("greet", {"name": "Ann", "key": "mine"}))) == "invalid_arguments"
    )


def test_an_async_callable_stays_async_so_that_it_can_be_transactional():
    async def positional(name: str, /): ...

    for subject in (positional, Greet("a"), functools.partial(greet, "a")):
        shop = Toolset("shop")
        shop.add(subject, transactional=True)
        assert all(inspect.iscoroutinefunction(tool.function) for tool in shop.tools.values())
