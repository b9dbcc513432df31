"""`on_erase` and `on_export`, at their runner."""

import pytest

from sureloop import ToolError, Toolset
from sureloop.protocol.values import ON_ERASE
from sureloop.testing import ToolBench
from sureloop_tool_runner.calendar import calendar
from sureloop_tool_runner.tables import tables
from tests.sdk.bench import gist, make_call


def test_a_hook_gets_the_user_and_its_refusal_is_a_failure():
    shop, seen = Toolset("shop"), []

    @shop.on_erase
    def erase(context):
        if context.user_id == "bob":
            raise ToolError("Not now.")
        seen.append((context.user_id, context.tenant, context.scopes))

    with ToolBench(shop) as bench:
        bench.erase("ann", tenant="acme")
        with pytest.raises(AssertionError, match="on_erase ended as"):
            bench.erase("bob")
        with pytest.raises(LookupError, match="has no on_export"):
            bench.export()
    assert (seen, shop.specs) == ([("ann", "acme", frozenset())], ())
    with pytest.raises(ValueError, match="already has an on_erase"):
        shop.on_erase(erase)
    with pytest.raises(TypeError, match="takes one ToolContext"):
        shop.on_export(lambda: None)


async def test_on_erase_waits_for_a_write_that_was_given_up_on_and_a_late_copy_does_nothing(lite):
    erased = []
    lite.declare_blocking(effect="write")
    lite.toolset.on_erase(lambda ctx: erased.append(ctx.user_id))
    one, other, write = await lite.start(), await lite.start(), lite.call("block")
    await lite.begin(one, write)
    await one.cancel(write)
    assert gist(await one.reply(write)) == "outcome_unknown"

    erase = make_call(ON_ERASE, "idempotent", after=(write.call_id,))
    await other.send(erase)
    await other.catch_up()
    assert (erased, await lite.row(erase)) == ([], None)
    lite.gate.set()
    await one.reply(write)
    await lite.lapse(write)
    assert [(await replica.answer(erase)).error for replica in (other, one)] == [None, None]
    assert erased == ["ann"]


@pytest.mark.parametrize(
    ("toolset", "tool", "arguments"),
    [
        (calendar, "create_calendar_event", {"title": "Dentist", "start_at": "2099-01-01T10:00"}),
        (tables, "save_table", {"name": "Bills", "columns": ["To"], "rows": [["Dentist"]]}),
    ],
)
def test_a_bundled_toolset_exports_and_erases_one_user(toolset, tool, arguments):
    with ToolBench(toolset) as bench:
        for user in ("ann", "bob"):
            if (call := bench.call(tool, arguments, user=user)).question:
                bench.approve(call)
        bench.erase("ann")
        assert bench.export("ann").value == []
        [kept] = bench.export("bob").value
        assert "Dentist" in str(kept)
