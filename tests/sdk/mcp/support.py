import json
import sys
from pathlib import Path

from sureloop import McpToolset
from sureloop_platform.catalog.toolsets import Catalog

NOTES_SERVER = Path(__file__).with_name("notes_server.py")
ODD_SERVER = [sys.executable, "-I", "-S", str(Path(__file__).with_name("odd_server.py"))]


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def listing(folder, *tools):
    """Set what the odd server lists. A tool is its name, its name and schema, or its whole entry."""
    pairs = [(tool, {}) if isinstance(tool, str) else tool for tool in tools]
    listed = [
        {"name": pair[0], "inputSchema": {"type": "object", **pair[1]}} if isinstance(pair, tuple) else pair
        for pair in pairs
    ]
    (folder / "tools.new").write_text(json.dumps(listed))
    (folder / "tools.new").rename(folder / "tools.json")


def odd_toolset(folder, *tools, **options):
    listing(folder, *tools)
    return McpToolset("odd", command=ODD_SERVER, cwd=folder, **options)


async def announcements(replica):
    """A list that gets the names in each manifest that offers tools."""
    heard = []

    def hear(_, body):
        if (manifest := json.loads(body))["available"]:
            heard.append([tool["name"] for tool in manifest["tools"]])

    replica.push_async_callback(await replica.bus.watch_manifests(hear))
    return heard


async def catalog_of(replica):
    """As a loop or a gateway would have it."""
    catalog = Catalog()
    replica.push_async_callback(await replica.bus.watch_manifests(catalog.hear))
    return catalog


def text(words):
    return {"type": "text", "text": words}


def result(*content, **fields):
    """Arguments that make the odd server answer with this."""
    return {"reply": {"result": {"content": content, **fields}}}


def error(code, words):
    return {"reply": {"error": {"code": code, "message": words}}}
