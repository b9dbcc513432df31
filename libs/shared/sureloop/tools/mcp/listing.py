"""Reading a server's list of tools, in which any field may be missing or of the wrong type."""

from dataclasses import dataclass
from typing import Any

from sureloop.protocol.text import clean_text, dump_json

# What is offered goes into prompts, where one tool must not take all the room.
MAX_DESCRIPTION = 16_000
_MAX_SCHEMA = 128_000


@dataclass
class Listed:
    name: str
    entry: dict[str, Any]
    # The list has another, different entry of the same name.
    is_ambiguous: bool = False

    @property
    def description(self) -> str:
        texts = (self.entry.get("description"), self.entry.get("title"))
        return next((clean_text(text) for text in texts if text and isinstance(text, str)), "")

    @property
    def needs_tasks(self) -> bool:
        execution = self.entry.get("execution")
        return isinstance(execution, dict) and execution.get("taskSupport") == "required"

    def hint(self, name: str) -> bool | None:
        hints = self.entry.get("annotations")
        said = hints.get(name) if isinstance(hints, dict) else None
        return {"true": True, "false": False}.get(str(said).lower())

    def schema(self) -> dict[str, Any]:
        """Raises `ValueError` for one that cannot be offered."""
        schema = self.entry.get("inputSchema") or {}
        if not isinstance(schema, dict):
            raise ValueError("its schema is not a JSON object")
        if len(dump_json(schema)) > _MAX_SCHEMA:
            raise ValueError(
                f"its schema has over {_MAX_SCHEMA:,} characters. Choose other tools with `only`"
            )
        return schema


def by_name(entries: list[Any]) -> tuple[dict[str, Listed], int]:
    """The first entry of each name, and how many entries have no name."""
    tools: dict[str, Listed] = {}
    nameless = 0
    for entry in entries:
        if isinstance(entry, dict) and isinstance(name := entry.get("name"), str):
            first = tools.setdefault(name, Listed(name, entry))
            first.is_ambiguous |= first.entry != entry
        else:
            nameless += 1
    return tools, nameless
