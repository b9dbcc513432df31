"""Tools that give the console every kind of thing to draw."""

import asyncio
import os
from pathlib import Path
from typing import Literal

from sureloop import Card, Link, Message, ToolContext, Toolset

shop = Toolset("shop", untrusted=False)


def note(ctx, suffix):
    return Path(os.environ["PROBE_FOLDER"], f"{ctx.user_id}.{suffix}")


@shop.tool(approval="always")
async def refund_order(
    ctx: ToolContext,
    order_id: int,
    reason: Literal["damaged", "late"] = "late",
    notify: bool = True,
    items: list[str] | None = None,
    address: dict | None = None,
) -> str:
    """Give a customer their money back."""
    with note(ctx, "effects").open("a") as file:
        file.write(f"refund {order_id} {reason} {notify} {items} {address}\n")
    return "Refunded."


@shop.tool
async def save_note(text: str) -> str:
    """Keep a note on the customer."""
    return "Saved."


@shop.tool(effect="read", timeout=120)
async def count_stock(ctx: ToolContext) -> int:
    """Count what is in the warehouse."""
    while not note(ctx, "gate").exists():
        ctx.progress("Aisle 2 of 5", 0.4)
        await asyncio.sleep(0.1)
    return 7


@shop.tool(effect="read")
async def show_order(customer: str = "Mei", type: str = "order_card.v2") -> Card:
    """Show one order."""
    lines = [{"item": "Oolong tea", "unitPrice": 12.5}, {"item": "Teapot", "unitPrice": 40}]
    return Card(
        type=type,
        data={"customer": customer, "paid": True, "trackingNumber": 2**53 + 1, "lines": lines},
        actions=[Link(label="Track", target="https://example.com/7"), Message(label="Reorder", text="Again")],
    )


@shop.tool(effect="read")
async def export_orders() -> list:
    """Every order there is."""
    return [{"order": f"order-{n}", "note": "." * 80} for n in range(4000)]
