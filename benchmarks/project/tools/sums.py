import asyncio
import os

from sureloop import Toolset

sums = Toolset("sums")

# Set only to measure scaling, where the runner must be what limits throughput.
CAP = int(os.environ.get("BENCH_TOOL_CONCURRENCY", "0"))
SECONDS = float(os.environ.get("BENCH_TOOL_SECONDS", "0"))


@sums.tool(effect="read", **({"concurrency": CAP} if CAP else {}))
async def add(a: int, b: int) -> int:
    """Add two numbers."""
    if SECONDS:
        await asyncio.sleep(SECONDS)
    return a + b


@sums.tool(effect="write", approval="always")
async def pay(a: int, b: int) -> int:
    """Pay the sum of two amounts."""
    return a + b


@sums.tool(effect="read")
async def read_page(number: int) -> str:
    """Read one page of the handbook."""
    return (f"This is a sentence on page {number} of the handbook. " * 150)[:6000]
