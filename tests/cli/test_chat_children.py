"""How `sureloop chat` shows sub-agents and staff."""

import io
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from sureloop_cli.chat.screen import Screen
from sureloop_cli.chat.session import Session
from sureloop_cli.chat.view import ChatView

EVENTS = [
    ("a", "SUBAGENT_STARTED", {"name": "researcher"}),
    ("b", "SUBAGENT_STARTED", {"name": "\x1b[2Jclerk", "parentSubagentRunId": "a"}),
    ("a", "TEXT_MESSAGE_START", {"messageId": "m"}),
    ("a", "TEXT_MESSAGE_CONTENT", {"messageId": "m", "delta": "For my parent."}),
    ("b", "TOOL_CALL_START", {"toolCallId": "c", "toolCallName": "pay"}),
    ("b", "TOOL_CALL_ARGS", {"toolCallId": "c", "delta": "{}"}),
    ("b", "TOOL_CALL_END", {"toolCallId": "c"}),
    ("b", "SUBAGENT_FINISHED", {"outcome": {"type": "suspended"}}),
    ("a", "SUBAGENT_ERROR", {"message": "No.", "code": "step_limit"}),
]
LAST = ["  ↳ researcher: failed (step_limit)", "    ↳ \\x1b[2Jclerk: waits for you"]


@pytest.fixture
def show(capsys):
    def show():
        view = ChatView(Screen())
        for child, kind, fields in EVENTS:
            view.event({"type": kind, "subagentRunId": child, **fields})
        assert view.calls == {"c": {"name": "pay", "arguments": "{}"}}
        return capsys.readouterr().out

    return show


def test_a_child_shows_only_its_status(show):
    first = ["  ↳ researcher: working", "    ↳ \\x1b[2Jclerk: working"]
    assert show().splitlines() == [*first, *reversed(LAST)]


def test_on_a_terminal_each_child_keeps_one_line(show, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    # Twice the cursor goes up two lines, and they are written anew.
    _, _, last = show().replace("\x1b[2m", "").replace("\x1b[0m", "").split("\x1b[2A")
    assert [line.rstrip() for line in last.splitlines()] == LAST


def test_a_reopened_thread_knows_the_arguments_of_a_childs_call(capsys):
    view, call = ChatView(Screen()), {"name": "pay", "arguments": '{"n":1}'}
    view.messages([{"id": "m", "subagentRunId": "a", "toolCalls": [{"id": "c", "function": call}]}])
    assert (view.calls, capsys.readouterr().out) == ({"c": call}, "")


def test_a_reply_from_staff_is_looked_for_and_named(capsys, monkeypatch):
    reply = {"id": "m", "role": "assistant", "name": "staff", "content": "Hello."}
    pages = [
        {"messages": messages, "status": status, "pending": [], "interrupts": [], "nextCursor": None}
        for messages, status in (([], "with_staff"), ([reply], "completed"))
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n\n"))
    client = SimpleNamespace(history=AsyncMock(side_effect=pages))
    with pytest.raises(EOFError):
        Session(client, Screen(), "lead", "t").converse(reopen=True)
    shown = capsys.readouterr().out
    assert (shown.count("is with staff"), "Staff: Hello." in shown) == (1, True)
