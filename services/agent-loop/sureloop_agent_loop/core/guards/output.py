"""Whether an answer fits its agent's `output` schema. We check it, whatever a provider has promised."""

import re
from typing import Any

from sureloop.protocol.text import dump_json, parse_json, shorten
from sureloop_agent_loop.core.guards.arguments import schema_problem
from sureloop_platform.agents.schemas import validator_of

_FENCE = re.compile(r"```(?:json|JSON)?(.*)```", re.DOTALL)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_TRY_AGAIN = "The user has not seen it. Answer again, with only JSON that fits the schema."


def instruction(schema: dict[str, Any]) -> str:
    return f"Your answer must be only JSON, with no other words, that fits this schema: {dump_json(schema)}"


def plainly(text: str) -> str:
    """Without a code fence or needless escapes, so that a check reads the words that a program will get."""
    text = (fenced[1] if (fenced := _FENCE.fullmatch(text.strip())) else text).strip()
    try:
        parse_json(text)
    except ValueError:
        return text
    return _STRING.sub(lambda string: dump_json(parse_json(string[0])), text)


def misfit(schema: dict[str, Any], text: str) -> str | None:
    """What the model is told, if the text does not fit."""
    try:
        parse_json(text)
    except ValueError as error:
        return f"Your answer is not JSON: {shorten(str(error), 120)}. {_TRY_AGAIN}"
    problem = schema_problem(text, validator_of(schema).iter_errors)
    return problem and f"Your answer does not fit: {problem} {_TRY_AGAIN}"
