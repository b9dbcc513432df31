"""The tool `ask`: how it is described, and what it answers."""

import json
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from sureloop.protocol.text import dump_json
from sureloop_gateway.mcp.protocol import Json
from sureloop_gateway.mcp.retries import PREFIX
from sureloop_gateway.runs.run_input import PathId
from sureloop_gateway.views.messages import effects_of, interrupts_of, messages_of, pending_of, plain
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State
from sureloop_platform.thread.team_entries import ChildReported, StaffSaid

NAME = "ask"
REPEATED = (
    "This was taken for a retry of an earlier call with the same message, so nothing ran again. "
    "To ask anew, use other words."
)
NOT_SENT = "Your message was not sent, since it would deny the call that waits. Send it after the decision."
_FETCH = "call ask with this thread_id and an empty message"
_TEXT, _LIST = {"type": "string"}, {"type": "array", "items": {"type": "object"}}


class Arguments(BaseModel, extra="forbid"):
    """A misspelt `thread_id` must not begin another thread."""

    message: str
    thread_id: PathId | None = None


def described(name: str, agent: Agent) -> Json:
    # A reference would be resolved against our schema, and not the agent's.
    result = agent.output if agent.output and '"$ref"' not in dump_json(agent.output) else {}
    lists = dict.fromkeys(("approvals", "questions", "pending", "effects"), _LIST)
    return {
        "name": NAME,
        "description": f"Send a message to the agent {name}, and get its answer. {agent.description}".strip(),
        "inputSchema": {
            "type": "object",
            "properties": {
                "message": _TEXT | {"description": "Leave it empty to get the thread's latest outcome."},
                "thread_id": _TEXT
                | {"description": "From an earlier answer, to go on with that conversation."},
            },
            "required": ["message"],
            "additionalProperties": False,
        },
        "outputSchema": {
            "type": "object",
            "properties": {
                **dict.fromkeys(("thread_id", "status", "text", "meanwhile", "error"), _TEXT),
                **lists,
                "result": result,
                "repeated": {"type": "boolean"},
                "notes": {"type": "array", "items": _TEXT},
            },
            "required": ["thread_id", "status", "text"],
        },
    }


def refusal(detail: str, code: str) -> Json:
    return {"content": [{"type": "text", "text": f"{detail} ({code})"}], "isError": True}


def answer(
    thread_id: str, opening: e.Entry, state: State, entries: Sequence[e.Entry], note: str | None
) -> Json:
    """What the turn has done since `opening`, and before that what no earlier answer could hold."""
    own = [it for it in entries if it.turn == opening.turn and it.seq > opening.seq]
    told_at = _last_answered_at(opening, entries)
    untold = [it for it in entries if it.seq > told_at and (it.turn, it.seq) < (opening.turn, opening.seq)]
    ended = next((it for it in reversed(own) if isinstance(it, e.RunEnded)), None)
    status = next((it.status for it in reversed(own) if isinstance(it, e.TurnEnded)), "waiting")
    asked = plain(interrupts_of(state))
    found: Json = {"thread_id": thread_id, "status": status, "text": _words(entries, own)}
    if ended and ended.result:
        found["result"] = json.loads(ended.result)
    optional = {
        "error": ended and ended.stop and ended.stop.code,
        "meanwhile": _words(entries, untold),
        "effects": _effects(entries, [*untold, *own]),
        "approvals": [_question(it) for it in asked if it["reason"] != "input_required"],
        "questions": [_question(it) for it in asked if it["reason"] == "input_required"],
        "pending": [{key: it[key] for key in ("id", "tool", "on")} for it in pending_of(state)],
        "repeated": note == REPEATED,
    }
    found |= {name: value for name, value in optional.items() if value}
    found["notes"] = [*filter(None, [note]), *_notes(found)]
    if state.staff:
        found["notes"].append(f"A member of staff has this thread. To get their reply later, {_FETCH}.")
    # Some hosts show a model only the text, and others only the structure.
    texts = [found["text"], "\n".join([*found["notes"], f"thread_id: {thread_id}"])]
    return {
        "content": [{"type": "text", "text": text} for text in texts if text],
        "structuredContent": found,
        "isError": status in ("failed", "cancelled") or note == NOT_SENT,
    }


def _last_answered_at(opening: e.Entry, entries: Sequence[e.Entry]) -> int:
    """The call before this one was answered as its run ended, or as a turn ahead of it paused."""
    calls = [it for it in entries if isinstance(it, e.RunAccepted) and it.run_id.startswith(PREFIX)]
    if not (
        earlier := max((it for it in calls if it.seq < opening.seq), key=lambda it: it.seq, default=None)
    ):
        return opening.seq
    ends = [it for it in entries if isinstance(it, e.RunEnded) and it.seq > earlier.seq]
    return min(
        (it.seq for it in ends if it.run_id == earlier.run_id or it.status == "waiting"), default=opening.seq
    )


def _words(entries: Sequence[e.Entry], part: Sequence[e.Entry]) -> str:
    """As history shows them, so never what a check or a `finish` rule has withheld."""
    ids = {it.message_id for it in part if isinstance(it, e.ModelReplied | e.NoticeGiven | StaffSaid)}
    shown = messages_of(branches.current(entries))
    return "\n\n".join(str(it.content) for it in shown if it.id in ids and it.content)


def _effects(entries: Sequence[e.Entry], part: Sequence[e.Entry]) -> list[dict[str, str]]:
    ends = [it for it in part if isinstance(it, e.CallFinished | e.OutcomeTold)]
    below = [effect for it in part if isinstance(it, ChildReported) for effect in it.effects]
    ids = {it.call_id for it in ends} | {it.call_id for it in below}
    runs = dict.fromkeys(it.run_id for it in ends)
    return [it for run_id in runs for it in effects_of(entries, run_id) if it["toolCallId"] in ids]


def _question(interrupt: Json) -> Json:
    about: dict[str, Any] = interrupt["metadata"]
    choices = {"choices": about["choices"]} if about.get("choices") else {}
    return {
        "id": interrupt["id"],
        "tool": about["toolName"],
        "message": interrupt.get("message", ""),
    } | choices


def _notes(found: Json) -> list[str]:
    notes = [f"Before this, the agent said: {found['meanwhile']}"] if "meanwhile" in found else []
    if "effects" in found:
        notes.append("Actions: " + ", ".join(f"{it['tool']} ({it['outcome']})" for it in found["effects"]))
    if found["status"] in ("failed", "cancelled"):
        notes.append(f"The run did not complete ({found.get('error', found['status'])}).")
    for it in found.get("approvals", ()):
        notes.append(
            f"{it['tool']} has not run. It waits for approval in the user's inbox, as {it['id']}:\n"
            + it["message"]
        )
    for it in found.get("pending", ()):
        what = "approval in an approver's inbox" if it["on"] == "approval" else "its result"
        notes.append(f"{it['tool']} is pending. It waits for {what}, as {it['id']}.")
    if "approvals" in found or "pending" in found:
        notes.append(f"To get the outcome later, {_FETCH}.")
    for it in found.get("questions", ()):
        choices = f" (choices: {', '.join(it['choices'])})" if "choices" in it else ""
        notes.append(
            f"The agent asks this, and your next message in the thread answers it: {it['message']}{choices}"
        )
    return notes
