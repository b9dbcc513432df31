"""The platform's own tools: `schedules.*`, `memory.*`, `ask_user` and
`hand_to_staff`, and those that stand for other agents.

A team's toolset or tool of the same name comes first.
"""

from typing import Any

from sureloop.protocol.values import ToolSpec

# The toolset of all that the loop runs by itself. No team's can have this name.
PLATFORM = "_platform"
MAX_NOTE_CHARACTERS = 500


def _taking(*required: str, **properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _text(description: str, **rules: Any) -> dict[str, Any]:
    return {"type": "string", "description": description, **rules}


SCHEDULE_MESSAGE = ToolSpec(
    name="schedule_message",
    description="Set a reminder or a recurring task. At that time you are sent the message, in this "
    "conversation, and act on it. Give `at`, or `cron` if it repeats.",
    parameters=_taking(
        "message",
        message=_text("What you are to do then, such as: Remind the user to call Sam."),
        # No example of a date, which a small model would copy.
        at=_text("The user's local date and time, as YYYY-MM-DDTHH:MM. Count from the current time."),
        cron=_text("Again and again, in the user's time zone. Every Friday at nine is: 0 9 * * 5"),
    ),
)
LIST_SCHEDULES = ToolSpec(
    name="list_schedules",
    description="List the user's reminders and recurring tasks.",
    parameters=_taking(),
    effect="read",
    approval="never",
)
CANCEL_SCHEDULE = ToolSpec(
    name="cancel_schedule",
    description="Cancel a reminder or a recurring task.",
    parameters=_taking("id", id=_text("From schedule_message or list_schedules.")),
    effect="idempotent",
)

REMEMBER = ToolSpec(
    name="remember",
    description="Keep a note about the user for all later conversations: a lasting fact or preference that "
    "they have told you. Do not note again what your notes or search_history gave you.",
    parameters=_taking(
        "text", text=_text("One fact, which makes sense by itself.", maxLength=MAX_NOTE_CHARACTERS)
    ),
    effect="idempotent",
)
FORGET = ToolSpec(
    name="forget",
    description="Delete a note that is wrong or out of date, or that the user wants forgotten.",
    parameters=_taking("id", id=_text("The note's id.")),
    effect="idempotent",
)
SEARCH_HISTORY = ToolSpec(
    name="search_history",
    description="Search what you and the user said before, in this conversation and in their others.",
    parameters=_taking("query", query=_text("Words that were probably used.", maxLength=1000)),
    effect="read",
    approval="never",
)

OWN_TOOLSETS = {
    "schedules": (SCHEDULE_MESSAGE, LIST_SCHEDULES, CANCEL_SCHEDULE),
    "memory": (REMEMBER, FORGET, SEARCH_HISTORY),
}
OWN_TOOLS = tuple(spec for specs in OWN_TOOLSETS.values() for spec in specs)
# By the name of each of those.
OWN_TOOLSET_OF = {spec.name: toolset for toolset, specs in OWN_TOOLSETS.items() for spec in specs}

ASK_USER = ToolSpec(
    name="ask_user",
    description="Ask the user something that you need to know to go on, and wait for their answer.",
    parameters=_taking(
        "question",
        question=_text("One clear question.", minLength=1, maxLength=2000),
        choices={
            "type": "array",
            "description": "Answers to pick from, if there are a few.",
            "items": {"type": "string", "minLength": 1, "maxLength": 200},
            "maxItems": 12,
        },
    ),
    effect="read",
    approval="never",
)

HAND_TO_STAFF = ToolSpec(
    name="hand_to_staff",
    description="Pass this conversation to a person on the staff, if the user asks for one or you cannot "
    "help. The user is told so, and you say nothing more until it is handed back.",
    parameters=_taking(
        "reason",
        reason=_text("What the user needs, for the person who takes over.", minLength=1, maxLength=2000),
    ),
    effect="read",
    approval="never",
)
TRANSFER = "transfer_to_"


def subagent_tool(name: str, description: str, scopes: tuple[str, ...]) -> ToolSpec:
    """It is a `read`, since each of the sub-agent's own calls meets the guards."""
    task = _text(
        "What to do, and all that it needs to know. It does not see this conversation.",
        minLength=1,
        maxLength=100_000,
    )
    return ToolSpec(
        name=name,
        description=f"Give a task to the agent {name}, and get its answer. {description}".strip(),
        parameters=_taking("task", task=task),
        effect="read",
        approval="never",
        scopes=scopes,
    )


def transfer_tool(name: str, description: str, scopes: tuple[str, ...]) -> ToolSpec:
    return ToolSpec(
        name=TRANSFER + name,
        description=f"Pass this conversation to the agent {name}, which takes over. {description}".strip(),
        parameters=_taking(),
        effect="read",
        approval="never",
        scopes=scopes,
    )
