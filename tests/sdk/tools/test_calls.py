"""What reaches a tool, and what leaves its runner."""

import asyncio
import json
from datetime import UTC, datetime

import pytest

from sureloop import ToolContext, ToolError, Toolset
from sureloop.protocol.values import Caller, Thread
from sureloop.runtime.errors import SetupError
from sureloop.tools.runner.service import serve_toolsets
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.settings import Settings
from tests.sdk.bench import gist, make_call, message


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/tools.db"


async def test_a_runner_announces_its_tools_before_it_is_ready(bench):
    bench.declare("write")
    catalog = Catalog()
    await (await bench.start()).bus.watch_manifests(catalog.hear)
    assert (catalog.toolsets, catalog.offline()) == ({"shop": bench.toolset.specs}, set())


async def test_a_tool_learns_who_is_calling_from_its_context(bench):
    bench.toolset.add(lambda ctx, function: bench.starts.append((ctx, function)), name="work")
    caller = Caller(scopes=("a",), timezone="Asia/Shanghai", locale="zh")
    call = bench.call(arguments={"function": "any name will do"}, caller=caller, requested_at=86400)
    await (await bench.start()).answer(call)
    expected = ToolContext(
        user_id="ann",
        scopes=frozenset("a"),
        timezone="Asia/Shanghai",
        locale="zh",
        thread_id="t",
        call_id=call.call_id,
        requested_at=datetime(1970, 1, 2, tzinfo=UTC),
    )
    assert bench.starts == [(expected, "any name will do")]


async def test_the_runner_checks_name_scopes_and_schema_even_of_an_approved_call(bench):
    @bench.toolset.tool(scopes=["orders:write"])
    def refund(ctx: ToolContext, euros: float):
        bench.starts.append(euros)

    async def answer(arguments, scope="orders:write", tool="refund"):
        return await replica.answer(
            make_call(tool, "write", arguments, caller=Caller(scopes=(scope,)), approved=True)
        )

    replica = await bench.start()
    assert gist(await answer({"euros": 1}, tool="gone")) == "unknown_tool"
    assert gist(await answer({"euros": 1}, scope="orders:read")) == "not_allowed"
    for bad in ({}, {"euros": "x"}, {"euros": "NaN"}, {"euros": 1, "ctx": {}}, '{"euros": 1', "[]"):
        assert gist(await answer(bad)) == "invalid_arguments"
    assert bench.starts == []
    assert gist(await answer({"euros": 1}, scope="*")) == "null"


class Abort(BaseException):
    pass


@pytest.mark.parametrize("blocking", [False, True])
async def test_whatever_a_write_raises_leaves_its_outcome_unknown_and_stays_in_the_runner(
    bench, blocking, caplog
):
    errors = [
        OSError,
        TimeoutError,
        SystemExit,
        KeyboardInterrupt,
        asyncio.CancelledError,
        StopIteration,
        Abort,
    ]

    def plain(which: int):
        raise errors[which]("postgres://shop:hunter2@db")

    async def coroutine(which: int):
        plain(which)

    bench.toolset.add(plain if blocking else coroutine, name="work")
    replica = await bench.start()
    for which in range(len(errors)):
        call = bench.call(arguments={"which": which})
        outcome = await replica.answer(call)
        assert (outcome.error, outcome.fault) == ("outcome_unknown", True)
        assert "hunter2" not in outcome.model_dump_json() + (await bench.row(call)).reply
        assert call.call_id in caplog.text


async def test_a_tool_error_reaches_the_model_and_is_no_fault(bench):
    @bench.toolset.tool
    def work():
        raise ToolError("Out of stock.\x00\ud800" + "!" * 10**6)

    outcome = await (await bench.start()).answer(bench.call())
    assert (outcome.error, outcome.fault) == ("tool_failed", False)
    assert message(outcome).startswith("Out of stock.")


async def test_an_oversized_result_is_still_a_success(bench):
    bench.toolset.add(lambda: "\x01" * 10**6, name="work")
    outcome = await (await bench.start()).answer(bench.call())
    assert outcome.error is None
    assert json.loads(outcome.content)["truncated"]


@pytest.mark.parametrize("ledger", [None, "sqlite:///ledger.db"])
async def test_a_runner_with_effects_refuses_to_start_on_kafka_without_a_shared_ledger(ledger):
    shop = Toolset("shop")
    shop.add(lambda: None, name="refund")
    settings = Settings(kafka_servers="127.0.0.1:1", tools_database_url=ledger)
    with pytest.raises(SetupError, match="SURELOOP_TOOLS_DATABASE_URL"):
        await serve_toolsets([shop], settings).__aenter__()


async def test_a_runner_refuses_a_direct_call_that_its_own_release_does_not_allow(bench):
    bench.declare("write")
    call = bench.call().model_copy(update={"thread": Thread.for_direct_call("ada", "call")})
    assert ((await (await bench.start()).answer(call)).error, bench.starts) == ("not_allowed", [])
