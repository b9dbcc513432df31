"""Stand-ins with the frameworks' shapes. `make test-frameworks` runs the real ones."""

import pytest
from pydantic import BaseModel, field_validator

from sureloop import Ask
from tests.sdk.bench import gist, message


class Sum(BaseModel):
    a: int
    b: int = 10

    @field_validator("a")
    @classmethod
    def not_unlucky(cls, a):
        if a == 13:
            raise ValueError("choose another")
        return a


class LikeCrewAi:
    name, args_schema = "Add Numbers", Sum
    description = "Tool Name: Add Numbers\nTool Arguments: {}\nTool Description: Add two numbers."

    def _run(self, a, b=10):
        return a + b

    run = _run


class LikeLangChain:
    name, description = "add_numbers", "Add two numbers."
    args_schema = tool_call_schema = Sum
    coroutine = None

    def invoke(self, arguments, config):
        assert config["configurable"]["tool_context"].user_id == "ann"
        return arguments["a"] + arguments.get("b", 10)

    async def ainvoke(self, arguments, config):
        raise AssertionError("A plain function belongs in a thread of our own")


@pytest.mark.parametrize("tool", [LikeCrewAi(), LikeLangChain()])
async def test_a_frameworks_tool_is_served_with_our_options(lite, tool):
    lite.toolset.add(tool, effect="read", approval=lambda ctx, args: Ask("?") if args.b > 10 else None)
    [spec] = lite.toolset.specs
    assert (spec.name, spec.description, spec.effect) == ("add_numbers", "Add two numbers.", "read")
    replica = await lite.start()

    async def run(**arguments):
        return await replica.answer(lite.call("add_numbers", arguments))

    assert gist(await run(a=1)) == "11"
    assert gist(await run(a=1, b=11)) == "question"
    assert message(await run(a=13)) == "a: Value error, choose another"
    assert [gist(await run(a=1, b="99")), gist(await run(a=1, c=1))] == ["invalid_arguments"] * 2
