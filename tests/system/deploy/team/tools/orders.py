"""The toolset that the tool team's template names."""

import asyncio

from sureloop import Toolset

shop = Toolset("shop")


@shop.tool(effect="read")
async def stock(item: int) -> str:
    return f"There are plenty of item {item}. " * 1000


@shop.tool(effect="read")
async def broken() -> None:
    raise RuntimeError("The warehouse does not answer.")


@shop.tool(effect="write", timeout=0.1)
async def ship() -> None:
    await asyncio.Future()
