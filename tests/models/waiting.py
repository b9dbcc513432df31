import asyncio


async def until(condition):
    """Wait for something that another thread makes true."""
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)
