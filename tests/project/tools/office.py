"""Tools that need an approver, give context, and check what is said."""

import os
import re
import time
from pathlib import Path

from sureloop import Ask, Card, Deferred, ToolContext, ToolError, Toolset

office = Toolset("office", untrusted=False)


def record(ctx, effect):
    with Path(os.environ["PROBE_FOLDER"], f"{ctx.user_id}.effects").open("a") as file:
        file.write(f"{effect}\n")


def by_amount(ctx, arguments):
    if arguments.amount > 10_000:
        raise ToolError("No refund may exceed 10,000.")
    approver = "refunds:large" if arguments.amount > 1000 else "refunds:approve"
    card = Card(type="refund_card.v1", data={"amount": arguments.amount})
    return Ask(f"Refund {arguments.amount}?", card, approver=approver if arguments.amount > 100 else None)


@office.tool(approval=by_amount)
def pay_back(ctx: ToolContext, amount: int, note: str = "") -> str:
    record(ctx, f"pay_back {amount} approved by {ctx.approved_by}")
    return f"Paid back {amount}."


@office.tool(approver="accounts:close")
async def close_account() -> str:
    return "Closed."


@office.tool(effect="read")
async def customer(ctx: ToolContext) -> dict:
    return {"user": ctx.user_id, "tenant": ctx.tenant, "claims": ctx.claims}


@office.tool(effect="read")
def screen(text: str) -> str | None:
    if "forbidden" in text:
        raise ToolError("We do not discuss that.")
    return re.sub(r"\d{16}", "[card]", text) if re.search(r"\d{16}", text) else None


@office.on_erase
def forget(ctx: ToolContext) -> None:
    """A test makes it fail by making the file."""
    folder = Path(os.environ["PROBE_FOLDER"])
    is_broken = (folder / f"{ctx.user_id}.broken").exists()
    with (folder / f"{ctx.user_id}.erased").open("a") as file:
        file.write("failed\n" if is_broken else f"in {ctx.tenant}\n")
    if is_broken:
        raise RuntimeError("The archive is locked.")


@office.tool
def render(ctx: ToolContext, seconds: float = 3600, hold: bool = False) -> Deferred:
    record(ctx, ctx.callback_url)
    while hold and not Path(os.environ["PROBE_FOLDER"], f"{ctx.user_id}.gate").exists():
        time.sleep(0.02)
    return Deferred("Rendering", seconds=seconds)
