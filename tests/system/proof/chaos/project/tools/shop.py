"""A tool for each kind of effect. Each notes its start in a file, then is slow enough to be hit."""

import asyncio
import json
import os
import signal
import time
from pathlib import Path

import sqlalchemy as sa

from sureloop import Ask, Deferred, File, ToolContext, ToolError, Toolset
from tests.system.proof import office
from tests.system.proof.chaos import contents

shop = Toolset("shop", migrations=Path(__file__).parents[1] / "migrations", untrusted=False)


def note(ctx, tool, arguments=None):
    at = time.clock_gettime(time.CLOCK_REALTIME)  # `time.time` may be skewed.
    start = {"call_id": ctx.call_id, "tool": tool, "user": ctx.user_id, "pid": os.getpid(), "at": at}
    start["given"] = (
        {"user_id": ctx.user_id, "arguments": arguments, "approved_by": ctx.approved_by} if arguments else {}
    )
    append("starts.jsonl", start)


def append(name, line):
    """One short append is atomic, so runners can share the file and a kill leaves no half line."""
    with Path(os.environ["PROBE_FOLDER"], name).open("a") as file:
        file.write(json.dumps(line) + "\n")


def gate_is_open(ctx):
    return Path(os.environ["PROBE_FOLDER"], f"{ctx.user_id}.gate").exists()


async def work(ctx, tool, seconds):
    """Without `seconds`, it takes until the user's gate opens."""
    note(ctx, tool)
    await asyncio.sleep(seconds or 0)
    while seconds is None and not gate_is_open(ctx):  # noqa: ASYNC110
        await asyncio.sleep(0.02)
    return "done"


@shop.tool(effect="read")
async def look(ctx: ToolContext, seconds: float | None = None) -> str:
    return await work(ctx, "look", seconds)


@shop.tool(effect="idempotent")
async def sync(ctx: ToolContext, seconds: float | None = None) -> str:
    return await work(ctx, "sync", seconds)


@shop.tool(timeout=90)
async def ship(ctx: ToolContext, seconds: float | None = None) -> str:
    return await work(ctx, "ship", seconds)


@shop.tool(approval="always")
async def pay(ctx: ToolContext, seconds: float | None = None) -> str:
    return await work(ctx, "pay", seconds)


@shop.tool(approver=office.SMALL)
async def refund(ctx: ToolContext, n: int) -> None:
    note(ctx, "refund", {"n": n})
    await asyncio.sleep(0.5)


def ask_by_amount(ctx, arguments):
    if arguments.n > office.MOST:
        raise ToolError("That is too much.")
    return Ask(f"Grant {arguments.n}?", approver=office.approver_of(arguments.n)) if arguments.n else None


@shop.tool(approval=ask_by_amount)
async def grant(ctx: ToolContext, n: int) -> None:
    note(ctx, "grant", {"n": n})
    await asyncio.sleep(0.5)


async def defer(ctx, seconds, again=0):
    """Its user's errand finds the address in a file, and so may call back before it has returned."""
    append(f"{ctx.user_id}.callbacks", [ctx.call_id, ctx.callback_url, again])
    await asyncio.sleep(seconds)
    return Deferred("It has begun.", seconds=8)


@shop.tool()
async def render(ctx: ToolContext, seconds: float) -> Deferred:
    note(ctx, "render")
    return await defer(ctx, seconds)


@shop.tool(effect="read")
async def poll(ctx: ToolContext, again: int, seconds: float = 0) -> Deferred:
    return await defer(ctx, seconds, again)


@shop.on_erase
async def forget(ctx: ToolContext) -> None:
    note(ctx, "on_erase")


@shop.tool(effect="read")
async def whoami(ctx: ToolContext) -> str | None:
    return ctx.tenant


@shop.tool(effect="read")
async def screen(text: str) -> str | None:
    return office.screened(text)


@shop.tool(effect="read")
async def redact(text: str) -> str | None:
    return office.redacted(text)


@shop.tool(transactional=True, timeout=90)
async def book(ctx: ToolContext, seconds: float | None = None) -> str:
    await ctx.db.execute(sa.text("INSERT INTO bookings VALUES (:id)"), {"id": ctx.call_id})
    return await work(ctx, "book", seconds)


@shop.tool(effect="read")
async def report(ctx: ToolContext, seconds: float = 0) -> str:
    """A result that is too large for the log."""
    await work(ctx, "report", seconds)
    return contents.text_of(ctx.call_id)


@shop.tool()
async def trace(ctx: ToolContext, seconds: float) -> str:
    """The same from a write, whose ledger must keep it until storage has it."""
    await work(ctx, "trace", seconds)
    return contents.text_of(ctx.call_id)


@shop.tool(effect="read")
async def draw(ctx: ToolContext) -> File:
    return File(contents.image_of(ctx.call_id), "image/png")


@shop.tool()
async def sign(ctx: ToolContext) -> str:
    note(ctx, "sign")
    return os.environ["RUNNER_NAME"]


@shop.tool()
async def label(ctx: ToolContext, seconds: float) -> File:
    await work(ctx, "label", seconds)
    return File(contents.image_of(ctx.call_id), "image/png", "label.png")


@shop.tool(timeout=5)
async def stamp(ctx: ToolContext) -> str:
    """A write whose deadline a short outage outlasts."""
    return await work(ctx, "stamp", None)


@shop.tool(effect="read", timeout=float(os.environ.get("FETCH_TIMEOUT", "5")), concurrency=100)
def fetch(seconds: float) -> str:
    """A plain function, so a call that is cut goes on holding its thread."""
    time.sleep(seconds)
    return "done"


@shop.tool(effect="read")
async def dump(kilobytes: int, label: int) -> str:
    return f"{label:1023d}\n" * kilobytes


@shop.tool(effect="idempotent", timeout=150)
async def explode(ctx: ToolContext) -> None:
    note(ctx, "explode")
    os.kill(os.getpid(), signal.SIGKILL)
