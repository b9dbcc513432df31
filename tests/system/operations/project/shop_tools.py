"""A tool team's toolset. It is not in `tools/`, so only the team's own runner serves it."""

from sureloop import ToolContext, Toolset

shop = Toolset("shop")


@shop.tool(effect="write")
async def refund(ctx: ToolContext, cents: int) -> str:
    return f"refunded {cents}"
