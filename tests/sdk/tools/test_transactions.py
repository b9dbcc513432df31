"""`ctx.transaction()`, for a tool that waits on the network between its writes."""

from contextlib import suppress

from sqlalchemy import text

from sureloop import ToolContext
from tests.harness.ports import unique
from tests.sdk.bench import gist


async def test_a_block_commits_whole_or_not_at_all_and_then_statements_commit_alone_again(bench):
    async with bench.toolset.connect(bench.url) as db:
        ctx = ToolContext(user_id="ann", call_id=unique(), connection=db)
        await bench.store_order(ctx)
        async with ctx.transaction():
            await bench.store_order(ctx)
            assert await bench.orders(ctx) == 1
        assert await bench.orders(ctx) == 2
        with suppress(ZeroDivisionError):
            async with ctx.transaction():
                await bench.store_order(ctx)
                raise ZeroDivisionError
        await bench.store_order(ctx)
        assert await bench.orders(ctx) == 3
        if bench.database.is_mysql:
            assert await db.scalar(text("SELECT @@wait_timeout = @@global.wait_timeout"))


async def test_in_a_transactional_tool_a_block_commits_only_with_the_result(bench):
    @bench.toolset.tool(transactional=True)
    async def work(ctx: ToolContext):
        async with ctx.transaction():
            await bench.store_order(ctx)
        with suppress(ZeroDivisionError):
            async with ctx.transaction():
                await bench.store_order(ctx)
                raise ZeroDivisionError
        return await bench.orders(ctx)

    call = bench.call()
    assert gist(await (await bench.start()).answer(call)) == "0"
    assert await bench.orders(call) == 1
