"""The 30 tools of the realistic workload. Every contestant imports them, so they need no package."""

import json
import os
from collections.abc import Awaitable, Callable
from typing import Literal

Tool = Callable[..., Awaitable[str]]
INSTRUCTIONS = "You work for a shop. Look an order up before you refund it."
_KINDS = ("customer", "product", "invoice", "shipment", "ticket", "coupon", "supplier")


def order(order_id: int) -> str:
    items = [{"sku": f"SKU-{n}", "name": "Blue cotton shirt", "quantity": 1, "cents": 1400} for n in range(3)]
    found = {"id": order_id, "status": "delivered", "items": items, "total_cents": 4200}
    # Compact, so that it is the same after a server has parsed it and written it again.
    return json.dumps(found, separators=(",", ":"))


async def get_order(order_id: int) -> str:
    """Get an order, with its items and its total.

    Args:
        order_id: The number on the customer's receipt.
    """
    return order(order_id)


async def refund_order(order_id: int, cents: int, reason: Literal["damaged", "late", "other"]) -> str:
    """Pay an order back, in whole or in part.

    Args:
        order_id: The number on the customer's receipt.
        cents: How much to pay back.
        reason: Why the customer asked.
    """
    # The load generator reads this file, to see when and how often the write ran.
    with open(os.environ["BENCH_REFUNDS"], "a") as refunds:  # noqa: ASYNC230
        refunds.write(f"{order_id}\n")
    return f"Refunded {order_id}"


def _never_called(kind: str) -> list[Tool]:
    async def search(
        query: str, status: Literal["active", "archived", "any"] = "any", limit: int = 20
    ) -> str:
        """Search for a KIND by its name or its notes. The newest come first.

        Args:
            query: Words that the KIND must hold.
            status: Which of them to look among.
            limit: The most to return, up to 100.
        """
        raise NotImplementedError

    async def get(number: int, with_history: bool = False) -> str:
        """Get one KIND, with all its fields.

        Args:
            number: The KIND's number, as a search gives it.
            with_history: Whether to list its earlier changes too.
        """
        raise NotImplementedError

    async def create(name: str, tags: list[str], owner: str | None = None, notes: str = "") -> str:
        """Create a KIND. Search first, so that there are not two.

        Args:
            name: What staff will call the KIND.
            tags: Labels to file it under.
            owner: The e-mail address of the person who looks after it.
            notes: Anything else that staff should know.
        """
        raise NotImplementedError

    async def update(number: int, name: str | None = None, archived: bool | None = None) -> str:
        """Change a KIND. Fields that are left out stay as they are.

        Args:
            number: The KIND's number, as a search gives it.
            name: Its new name.
            archived: Whether to hide it from everyday lists.
        """
        raise NotImplementedError

    tools: list[Tool] = [search, get, create, update]
    for tool in tools:
        tool.__name__ = tool.__qualname__ = f"{tool.__name__}_{kind}"
        tool.__doc__ = str(tool.__doc__).replace("KIND", kind)
    return tools


# All but `refund_order`, which each contestant gates in its own way.
UNGATED: list[Tool] = [get_order, *(tool for kind in _KINDS for tool in _never_called(kind))]
