import asyncio
import json
import threading
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from langchain_core.tools import (
    BaseTool,
    InjectedToolArg,
    InjectedToolCallId,
    StructuredTool,
    Tool,
    ToolException,
    tool,
)
from pydantic import BaseModel, v1

from tests.sdk.bench import gist, message
from tests.sdk.frameworks.support import holds_values_to_their_types


class Stop(BaseModel):
    city: str


async def test_the_manuals_example(lite, serve, manual):
    lite.toolset = manual("langchain_core")["support"]
    spec, call = await serve()
    assert (spec.approval, list(spec.parameters["properties"])) == ("always", ["subject"])
    replica = await lite.start()
    assert gist(await call(subject="Late")) == "question"
    approved = lite.call(spec.name, {"subject": "Late"}, approved=True)
    assert gist(await replica.answer(approved)) == "Opened Late for ann."


async def test_a_plain_function_gets_its_own_types_in_a_thread(serve):
    @tool(parse_docstring=True)
    def plan(stop: Stop, day: date, nights: int = 2) -> dict:
        """Plan a trip.

        Args:
            stop: Where to.
            day: When.
            nights: How long.
        """
        assert threading.current_thread() is not threading.main_thread()
        return {"city": stop.city, "day": day, "nights": nights}

    spec, call = await serve(plan)
    assert (spec.name, spec.description, spec.parameters["required"]) == (
        "plan",
        "Plan a trip.",
        ["stop", "day"],
    )
    assert spec.parameters["properties"]["nights"] == {
        "type": "integer",
        "default": 2,
        "description": "How long.",
    }
    planned = await call(stop={"city": "Oslo"}, day="2026-03-08")
    assert json.loads(gist(planned)) == {"city": "Oslo", "day": "2026-03-08", "nights": 2}
    assert gist(await call(stop={"city": "Oslo"}, day="soon")) == "invalid_arguments"


async def test_an_async_function_is_cancelled_at_its_timeout(serve):
    stopped = asyncio.Event()

    @tool
    async def hang() -> str:
        """Never end."""
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    _, call = await serve(hang, effect="read", timeout=1)
    assert gist(await call()) == "timeout"
    await stopped.wait()


class Shout(BaseTool):
    name: str = "shout"
    description: str = "Shout."

    def _run(self, words: str, run_manager=None):
        return words.upper()


class ShoutAsync(Shout):
    def _run(self, words: str):
        raise NotImplementedError

    async def _arun(self, words: str):
        return words.upper()


class OldWords(v1.BaseModel):
    words: str


def shout(words: str):
    """Shout."""
    return words.upper()


WORDS = {"type": "object", "properties": {"words": {"type": "string"}}, "required": ["words"]}


@pytest.mark.parametrize(
    "subject",
    [
        Shout(),
        ShoutAsync(),
        StructuredTool.from_function(shout),
        StructuredTool.from_function(shout, args_schema=OldWords),
        StructuredTool(name="shout", description="Shout.", func=shout, args_schema=WORDS),
        Tool("shout", shout, "Shout."),
    ],
)
async def test_each_way_to_make_one(serve, subject):
    spec, call = await serve(subject)
    [argument] = spec.parameters["properties"]
    assert gist(await call(**{argument: "hi"})) == "HI"
    assert [gist(await call()), gist(await call(**{argument: []}))] == ["invalid_arguments"] * 2


@pytest.mark.parametrize(("handled", "said"), [(False, "No such city."), ("Try Oslo.", "Try Oslo.")])
async def test_a_tool_exception_is_a_failure_that_the_model_reads(serve, handled, said):
    def look():
        """Look."""
        raise ToolException("No such city.")

    _, call = await serve(StructuredTool.from_function(look, handle_tool_error=handled))
    assert message(await call()) == said


async def test_an_artifact_goes_to_the_client_and_the_content_to_the_model(serve):
    @tool(response_format="content_and_artifact")
    def rows():
        """Fetch rows."""
        return "Two rows.", [1, 2]

    outcome = await (await serve(rows))[1]()
    assert (outcome.content, outcome.for_model) == ("[1,2]", "Two rows.")


async def test_the_model_cannot_supply_an_injected_argument(lite, serve):
    @tool
    def who(call_id: Annotated[str, InjectedToolCallId], role: Annotated[str, InjectedToolArg] = "guest"):
        """Say who."""
        return f"{role} {call_id}"

    @tool
    def whose(user: Annotated[str, InjectedToolArg]):
        """Say whose."""

    spec, call = await serve(who)
    assert spec.parameters["properties"] == {}
    assert gist(await call(role="admin")) == "invalid_arguments"
    assert gist(await (await lite.start()).answer(lite.call("who", call_id="c1"))) == "guest c1"
    with pytest.raises(ValueError, match=r"shop\.whose: nothing here can inject `user`"):
        lite.toolset.add(whose)


async def test_a_value_is_right_or_refused(lite):
    @tool
    def pay(
        call_id: Annotated[str, InjectedToolCallId], amount: Decimal, times: int = 1, urgent: bool = False
    ) -> str:
        """Pay."""
        return f"{amount!r} {times}"

    await holds_values_to_their_types(lite, pay)
