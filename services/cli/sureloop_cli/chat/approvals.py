"""Asking a person about the calls that wait. Nothing but a plain yes, or an edit, approves one."""

import json
import re
from collections.abc import Mapping

from rich.console import Group, RenderableType
from rich.panel import Panel

from sureloop.client.turns import Json
from sureloop_cli.chat.cards import card_panel
from sureloop_cli.chat.errors import ChatError
from sureloop_cli.chat.questions import answer_in_words
from sureloop_cli.chat.screen import Screen, plain

_CHOICES = "y approves, n denies (add a reason after it), e edits the arguments."
_MAX_REASON_CHARACTERS = 2000


def decide(screen: Screen, interrupts: list[Json], calls: Mapping[str, Json]) -> list[Json]:
    """The `resume` entries. The end of input raises `EOFError`, and so decides none of them."""
    entries = []
    for number, interrupt in enumerate(interrupts, 1):
        call = calls.get(interrupt.get("toolCallId", ""))
        count = f" {number} of {len(interrupts)}" if len(interrupts) > 1 else ""
        screen.forget_typing()
        if interrupt["reason"] == "input_required":
            entries.append(
                {"interruptId": interrupt["id"], **answer_in_words(screen, interrupt, f"Question{count}")}
            )
            continue
        screen.show(_question(interrupt, call, f"Approval{count}"))
        screen.line(_CHOICES, "dim")
        payload = _answer(screen, call["arguments"] if call else "")
        entries.append({"interruptId": interrupt["id"], "status": "resolved", "payload": payload})
    return entries


def _question(interrupt: Json, call: Json | None, title: str) -> Panel:
    parts: list[RenderableType] = [plain(interrupt.get("message", "Run this call?"), "bold")]
    if card := interrupt.get("metadata", {}).get("card"):
        parts.append(card_panel(card))
    if call:
        # Whole, however long: this is what will run.
        parts.append(plain(f"{call['name']} {call['arguments']}", "dim"))
    return Panel.fit(Group(*parts), title=plain(title), title_align="left", border_style="yellow")


def _answer(screen: Screen, arguments: str) -> Json:
    while True:
        answer = screen.ask("Approve? [y/n/e] ")
        if answer.lower() in ("y", "yes"):
            return {"approved": True}
        if denial := re.fullmatch(r"no?(?:[\s,.:;，]+(.*))?", answer, re.IGNORECASE):
            reason = (denial[1] or "")[:_MAX_REASON_CHARACTERS]
            return {"approved": False, "reason": reason} if reason else {"approved": False}
        if answer.lower() not in ("e", "edit"):
            _object_to(screen, f"That is not an answer: {_CHOICES}")
        elif (edited := _edit(screen, arguments)) is not None:
            return {"approved": True, "editedArgs": edited}


def _edit(screen: Screen, draft: str) -> Json | None:
    screen.line("Enter runs the call with this JSON object. An empty line goes back.", "dim")
    while draft := screen.ask("Arguments: ", draft):
        try:
            edited = json.loads(draft)
            json.dumps(edited, allow_nan=False)
        except (ValueError, RecursionError) as error:
            _object_to(screen, f"That is not JSON: {error}.")
            continue
        if isinstance(edited, dict):
            return edited
        _object_to(screen, 'The arguments must be a JSON object, as in {"name": "value"}.')
    return None


def _object_to(screen: Screen, why: str) -> None:
    # A script is out of step by now, and its next `y` was meant for some other question.
    if not screen.interactive:
        raise ChatError(f"{why} Nothing was approved.")
    screen.line(why, "red")
