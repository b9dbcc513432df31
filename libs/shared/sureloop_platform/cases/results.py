"""A call's outcome as a step's keys, and back."""

from collections.abc import Mapping
from typing import Any

from sureloop.protocol.free_text import data_in, holds_free_text
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import FileRef, Outcome
from sureloop_platform.cases.steps import CallsBack, Json, ToolAnswers


def readable(text: str) -> Any:
    """JSON becomes keys and values, unless it would not come back as it was."""
    data = data_in(text)
    return data if not isinstance(data, str) and dump_json(data) == text else text


def as_text(result: Any) -> str:
    return result if isinstance(result, str) else dump_json(result)


def message_of(outcome: Outcome) -> str:
    match data_in(outcome.content):
        case {"error": {"message": str(message)}}:
            return message
        case _:
            return outcome.content


def keys_of(outcome: Outcome, wholes: Mapping[str, str], state: Json | None = None) -> Json:
    """`wholes` are the stored texts, by their files' ids."""
    content = wholes.get(outcome.rest.id, outcome.content) if outcome.rest else outcome.content
    stored = outcome.stored_for_model
    for_model = wholes.get(stored.id, outcome.for_model) if stored else outcome.for_model
    result = message_of(outcome) if outcome.error else readable(content)
    optional = {
        "error": outcome.error,
        "for_model": for_model,
        "card": outcome.card_type,
        "trusted": outcome.trusted if outcome.settles and outcome.trusted != _looks_safe(result) else None,
        "files": [file.id for file in outcome.files] or None,
        "state": state,
    }
    return {"result": result} | {key: value for key, value in optional.items() if value is not None}


def outcome_of(step: ToolAnswers | CallsBack, files: Mapping[str, FileRef]) -> Outcome:
    text = as_text(step.result)
    return Outcome(
        content=Outcome.failure(step.error, text).content if step.error else text,
        error=step.error,
        for_model=step.for_model,
        card_type=step.card,
        trusted=_looks_safe(step.result) if step.trusted is None else step.trusted,
        files=tuple(files[id_] for id_ in step.files),
        state_patch=step.state,
    )


def patch_between(old: Any, new: Any) -> Any:
    """A JSON merge patch."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {
        key: patch_between(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
    }


def _looks_safe(result: Any) -> bool:
    return not holds_free_text(result)
