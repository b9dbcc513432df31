"""An ordinary MCP server, on the official package. Run as a program, it speaks stdio."""

import asyncio
import sys
from pathlib import Path
from typing import Annotated, Literal

from mcp.server.mcpserver import Context, Elicit, Image, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel, Field


class Note(BaseModel):
    title: str
    words: int


class Consent(BaseModel):
    sure: bool


class Binding(BaseModel):
    colour: Literal["red", "blue"]
    copies: int = Field(ge=1, le=9)


def ask_how() -> Elicit[Binding]:
    return Elicit("How shall it be bound?", Binding)


def ask_first() -> Elicit[Consent]:
    return Elicit("Burn every note?", Consent)


def notes_server(folder, release=1):
    """Effects go to the file `notes`, and `hold` waits for the file `gate`."""
    server = MCPServer("notes", log_level="ERROR")

    def record(text):
        with (folder / "notes").open("a") as notes:
            print(text, file=notes)

    @server.tool()
    def save_note(text: str, pinned: bool = False) -> str:
        """Save a note."""
        record(text)
        return f"Saved {text}."

    @server.tool()
    def describe(title: str) -> Note:
        if title == "lost":
            raise ToolError("There is no such note.")
        return Note(title=title, words=3)

    @server.tool()
    def titles() -> list[str]:
        return ["milk", "eggs"]

    @server.tool()
    def sketch() -> Image:
        return Image(data=b"not really a picture", format="png")

    @server.tool()
    def burn(consent: Annotated[Consent, Resolve(ask_first)]) -> str:
        record("burnt")
        return "Burnt."

    @server.tool()
    def bind(how: Annotated[Binding, Resolve(ask_how)]) -> str:
        record(f"bound {how.copies} {how.colour}")
        return "Bound."

    @server.tool()
    async def post(ctx: Context) -> str:
        """It has an effect before it asks, which only the older protocol allows."""
        record("stamped")
        asked = await ctx.elicit("Post it?", Consent)
        record(asked.action)
        return f"Posted: {asked.action}."

    def runner(ctx: Context) -> int:
        return int(ctx.headers["x-runner"])

    def runner_for(ctx: Context, reason: str) -> int:
        return runner(ctx)

    server.add_tool(runner_for if release == 2 else runner, name="whose")

    @server.tool()
    def session(ctx: Context) -> list[str]:
        return [ctx.headers["mcp-session-id"], ctx.headers["x-user"]]

    @server.tool()
    async def hold(ctx: Context) -> str:
        record("held")
        await ctx.report_progress(1, 4, "holding")
        while not (folder / "gate").exists():  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return "let go"

    @server.tool()
    async def learn(ctx: Context) -> str:
        server.add_tool(lambda: "new", name="novelty")
        await ctx.notify_tools_changed()
        return "learnt"

    return server


if __name__ == "__main__":
    notes_server(Path(sys.argv[1])).run()
