import asyncio
import json
import threading
from decimal import Decimal

import pytest
from crewai.tools import BaseTool, tool
from pydantic import BaseModel, Field, field_validator

from tests.sdk.bench import gist, message
from tests.sdk.frameworks.support import holds_values_to_their_types

BROKE = "The tool broke during the call. It may or may not have taken effect."


async def test_the_manuals_example(lite, serve, manual):
    lite.toolset = manual("crewai")["weather"]
    spec, call = await serve()
    assert (spec.name, spec.effect) == ("get_forecast", "read")
    assert gist(await call(city="Oslo")) == "Rain in Oslo."


async def test_a_decorated_function(serve):
    @tool("Add Numbers")
    def add(a: int, b: int = 10) -> dict:
        """Add two numbers."""
        return {"sum": a + b, "in_main": threading.current_thread() is threading.main_thread()}

    spec, call = await serve(add)
    assert (spec.name, spec.description, spec.effect) == ("add_numbers", "Add two numbers.", "write")
    assert spec.parameters["properties"] == {
        "a": {"type": "integer"},
        "b": {"type": "integer", "default": 10},
    }
    assert json.loads(gist(await call(a=1))) == {"sum": 11, "in_main": False}
    assert gist(await call(a="one")) == "invalid_arguments"


async def test_an_async_function_runs_on_the_runners_loop(serve):
    loop = asyncio.get_running_loop()

    @tool
    async def same_loop() -> bool:
        """Say where it runs."""
        return asyncio.get_running_loop() is loop

    assert gist(await (await serve(same_loop))[1]()) == "true"


class Payment(BaseModel):
    amount: int = Field(description="In dollars.")

    @field_validator("amount")
    @classmethod
    def to_cents(cls, dollars):
        if dollars > 100:
            raise ValueError("too much")
        return dollars * 100


class Pay(BaseTool):
    name: str = "pay"
    description: str = "Pay someone."
    args_schema: type[BaseModel] = Payment

    def _run(self, amount):
        if not amount:
            raise OSError("password=hunter2")
        return f"{amount} cents"


class PayAsync(Pay):
    def _run(self, amount):
        raise NotImplementedError

    async def _arun(self, amount):
        return Pay._run(self, amount)


class PayOnlyPlainly(Pay):
    async def _arun(self, amount):
        raise NotImplementedError("no async here")


@pytest.mark.parametrize("subject", [Pay, Pay(), PayAsync(), PayOnlyPlainly()])
async def test_a_class_keeps_its_schema_and_its_validators_apply_once(serve, subject):
    spec, call = await serve(subject, scopes=[], timeout=5)
    assert (spec.description, spec.timeout) == ("Pay someone.", 5)
    assert spec.parameters["properties"]["amount"]["description"] == "In dollars."
    assert gist(await call(amount=2)) == "200 cents"
    assert message(await call(amount=101)) == "amount: Value error, too much"
    assert message(await call(amount=0)) == BROKE


async def test_a_failure_that_it_returns_is_a_failure(serve):
    _, call = await serve(Pay(max_usage_count=1))
    await call(amount=1)
    assert "usage limit" in message(await call(amount=1))


async def test_a_value_is_right_or_refused(lite):
    @tool
    def pay(amount: Decimal, times: int = 1, urgent: bool = False) -> str:
        """Pay."""
        return f"{amount!r} {times}"

    await holds_values_to_their_types(lite, pay)
