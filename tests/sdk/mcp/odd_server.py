"""An MCP server of protocol 2025-06-18, which does one thing at a time and whatever its folder says.

`tools.json` is its list, sent two to a page. A call's `reply` is sent back. With a file `down`, it exits.
With `strict`, it exits unless `initialize` comes first. With `sloppy`, it logs to its standard output, says
nothing of itself, and gives its last cursor again.
"""

import json
import os
import sys
import time
from pathlib import Path

SLOPPY = Path("sloppy").exists()
# Requests that came while it was waiting for an answer.
waiting = []
notes = []


def send(**message):
    if SLOPPY:
        print("INFO sending", '{"level": "info"}', "", sep="\n")
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def record(name, text):
    with Path(name).open("a") as file:
        print(text, file=file)


def hear_answer():
    while "method" in (message := json.loads(sys.stdin.readline())):
        waiting.append(message)
    return message["result"]["action"]


def call(name, arguments):
    record("calls", name)
    match arguments.get("do"):
        case "die":
            os._exit(1)
        case "change":
            send(method="notifications/tools/list_changed")
        case "hold":
            while not Path("gate").exists():
                time.sleep(0.02)
        case "ask":
            form = {"message": "Really ship?", "requestedSchema": {"type": "object", "properties": {}}}
            send(id="question", method="elicitation/create", params=form)
            record("answers", hear_answer())
        case "note":
            notes.append(arguments["text"])
            said = {"pid": os.getpid(), "notes": notes, "home": os.environ.get("NOTES")}
            return {"result": {"structuredContent": said}}
        case "leak":
            print(f"not JSON: {os.environ['API_KEY']}", flush=True)
            print(f"using {os.environ['API_KEY']}", file=sys.stderr, flush=True)
    return arguments.get("reply") or {"result": {"content": [{"type": "text", "text": f"{name} ran"}]}}


def answer(method, params):
    match method:
        case "initialize" if SLOPPY:
            return {"result": {"protocolVersion": "2024-11-05"}}
        case "initialize":
            about = {"serverInfo": {"name": "odd", "version": "1"}, "protocolVersion": "2025-06-18"}
            return {"result": {**about, "capabilities": {"tools": {"listChanged": True}}}}
        case "tools/list":
            tools, start = json.loads(Path("tools.json").read_text()), int(params.get("cursor") or 0)
            more = {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
            more = more or ({"nextCursor": start} if SLOPPY else {})
            return {"result": {"tools": tools[start : start + 2], **more}}
        case "tools/call":
            return call(params["name"], params["arguments"])
    return {"error": {"code": -32601, "message": "Method not found"}}


record("starts", os.getpid())
if Path("down").exists():
    sys.exit(f"The key {os.environ.get('API_KEY')} was refused.")
greeted = not Path("strict").exists()
for line in sys.stdin:
    waiting.append(json.loads(line))
    if not (greeted := greeted or waiting[0]["method"] == "initialize"):
        sys.exit("Expected initialize.")
    while waiting:
        if "id" in (request := waiting.pop(0)):
            send(id=request["id"], **answer(request["method"], request.get("params") or {}))
