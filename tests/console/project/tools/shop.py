"""Tools that give the console every kind of thing to draw."""

import asyncio
import io
import os
import time
from pathlib import Path
from typing import Literal

from PIL import Image

from sureloop import Ask, Card, File, Link, Message, ToolContext, ToolError, Toolset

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
async def show_balances() -> Card:
    """What each customer owes."""
    keyed = {"-5": 1, "mei-ling@x.com": 2, "2026-01-05": 3, "iPhone": 4}
    return Card(type="balances.v1", data={"by_key": keyed, "by_login": {"mei_ling": 5}, "days": [keyed]})


@shop.tool(effect="read")
async def draw_charts() -> list:
    """A chart, and two files that went wrong."""
    Image.new("RGB", (240, 120), "teal").save(png := io.BytesIO(), "PNG")
    made = {"chart.png": png.getvalue(), "empty.csv": b"", "torn.png": png.getvalue()[:60]}
    return [File(data, name=name) for name, data in made.items()]


@shop.tool(effect="read")
async def read_log() -> str:
    """Today's log."""
    return "Sold tea.\n" * 18_000


@shop.tool(effect="read")
async def track_parcel() -> str:
    """Where a parcel is."""
    raise ToolError("The courier knows no such parcel.")


@shop.tool(approval="always")
async def send_gift(card: str | None = "Thank you", wrap: str = "red", boxes: int = 2) -> str:
    """Send a customer a gift."""
    return f"{card!r} {wrap!r} {boxes}"


@shop.tool(effect="read")
async def export_orders() -> list:
    """Every order there is."""
    return [{"order": f"order-{n}", "note": "." * 80} for n in range(4000)]


def at_most_a_thousand(ctx, arguments):
    if arguments.amount > 1000:
        raise ToolError("No credit may exceed 1,000.")
    preview = Card(type="credit_card.v1", data={"customer": ctx.user_id, "amount": arguments.amount})
    return Ask(f"Give a credit of {arguments.amount}?", preview)


@shop.tool(approval=at_most_a_thousand, approver="credits:approve")
def give_credit(ctx: ToolContext, amount: int, order_id: int = 7) -> Card:
    """Put money on a customer's account."""
    while amount == 999 and not note(ctx, "gate").exists():
        time.sleep(0.05)
    return Card(type="receipt.v1", data={"credited": amount})
