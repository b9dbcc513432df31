"""The platform's own tools that an agent may list: `schedules.*` and `ask_user`.

A team's toolset or tool of the same name comes first.
"""

from typing import Any

from sureloop.protocol.values import ToolSpec

# The toolset of all that the loop runs by itself. No team's can have this name.
PLATFORM = "_platform"
SCHEDULES = "schedules"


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
SCHEDULE_TOOLS = (SCHEDULE_MESSAGE, LIST_SCHEDULES, CANCEL_SCHEDULE)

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
