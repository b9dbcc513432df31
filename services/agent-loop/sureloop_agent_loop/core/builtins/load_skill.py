"""Skills: the prompt lists them, and the platform's `load_skill` gives one's text when it is needed."""

import json
from collections.abc import Sequence

from sureloop.protocol.text import shorten
from sureloop.protocol.values import Outcome, ToolSpec
from sureloop_platform.agents.spec import Skill

LOAD_SKILL = ToolSpec(
    name="load_skill",
    description="Load a skill's instructions, or one of the files that they mention.",
    parameters={
        "type": "object",
        "properties": {
            "name": {"type": "string", "description": "A name from the list of skills."},
            "file": {"type": "string", "description": "A path in the skill's folder. Usually left out."},
        },
        "required": ["name"],
        "additionalProperties": False,
    },
    effect="read",
    approval="never",
)


def skills_in_prompt(skills: Sequence[Skill]) -> str:
    heading = f"You have these skills. When one fits the task, call {LOAD_SKILL.name} first and follow it."
    return "\n".join([heading, *(f"- {s.name}: {s.description}" for s in skills)]) if skills else ""


def load_skill(skills: Sequence[Skill], name: str, file: str | None = None) -> Outcome:
    if (skill := next((skill for skill in skills if skill.name == name), None)) is None:
        names = ", ".join(skill.name for skill in skills)
        return _no(f"There is no skill called {shorten(name, 64)}. The skills are: {names}.")
    readable = ", ".join(path for path, text in skill.files.items() if text is not None)
    path = (file or "SKILL.md").removeprefix("./")
    if path == "SKILL.md":
        return _given(skill, skill.body + (f"\n\n[Its other files: {readable}]" if readable else ""), path)
    if (text := skill.files.get(path)) is not None:
        return _given(skill, text, path)
    why = "is not text, or is too large" if path in skill.files else f"is not a file of {skill.name}"
    return _no(f"{shorten(path, 200)} {why}. You can load: {readable or 'no other file'}.")


def is_skill(tool: str, outcome: Outcome) -> bool:
    """Whether this result is a skill's own instructions, which a prompt keeps whole."""
    return tool == LOAD_SKILL.name and outcome.content.endswith("/SKILL.md.")


def name_of_loaded(arguments: str) -> str:
    return str(json.loads(arguments)["name"])


def _given(skill: Skill, text: str, path: str) -> Outcome:
    """Like the agent's instructions, a skill's are for the model alone."""
    return Outcome(content=f"Loaded {skill.name}/{path}.", for_model=text or "(empty)")


def _no(message: str) -> Outcome:
    return Outcome.failure("invalid_arguments", message)
