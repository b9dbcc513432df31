"""Tools that were made acceptable for one request serve the next."""

from dataclasses import replace

from sureloop_agent_loop.models import declarations
from sureloop_agent_loop.models.declarations import KeptDeclarations, declared
from sureloop_agent_loop.models.traits import Traits
from tests.harness.ports import until


def tools(name="find", **schema):
    parameters = {"type": "object", "properties": {"order.id": {"const": "a", "maxLength": 3, **schema}}}
    return [{"type": "function", "function": {"name": name, "parameters": parameters}}]


async def test_the_same_tools_are_declared_once_and_any_difference_anew():
    kept, usual = KeptDeclarations(), Traits()
    assert kept(tools(), usual) is kept(tools(), replace(usual, streams=False))
    asked = [
        (tools(), replace(usual, schemas="full")),
        (tools(), replace(usual, schemas="loose")),
        (tools(), replace(usual, tool_names="[A-Z]+")),
        (tools(), replace(usual, argument_names="[a-z_]+")),
        (tools(description="Changed"), usual),
    ]
    found = [kept(*it)[0] for it in asked]
    assert found == [declared(*it)[0] for it in asked]
    assert len(set(map(repr, found))) == len(asked)


async def test_few_are_kept_and_not_for_long(monkeypatch):
    monkeypatch.setattr(declarations, "_SECONDS", 0.01)
    kept = KeptDeclarations()
    for number in range(100):
        kept(tools(f"find{number}"), Traits())
    assert len(kept._kept) == 32
    await until(lambda: not kept._kept)
