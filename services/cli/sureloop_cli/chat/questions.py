"""Asking a person a question that takes an answer in words."""

from rich.console import Group
from rich.panel import Panel

from sureloop.client.turns import Json
from sureloop_cli.chat.screen import Screen, plain


def answer_in_words(screen: Screen, interrupt: Json, title: str) -> Json:
    """The status and payload of its `resume` entry."""
    choices: list[str] = interrupt.get("metadata", {}).get("choices", [])
    # With a mark, since an answer may itself be a number: "1" copy is not the first choice.
    numbered = {f"#{number}": choice for number, choice in enumerate(choices, 1)}
    lines = [plain(interrupt.get("message", ""), "bold"), *(plain(f"{n} {it}") for n, it in numbered.items())]
    screen.show(Panel.fit(Group(*lines), title=plain(title), title_align="left", border_style="yellow"))
    how = "Type a choice's number, such as #1, or your own answer." if choices else "Type your answer."
    screen.line(f"{how} An empty line declines.", "dim")
    if not (answer := screen.ask("Answer: ")):
        return {"status": "cancelled"}
    return {"status": "resolved", "payload": {"answer": numbered.get(answer, answer)}}
