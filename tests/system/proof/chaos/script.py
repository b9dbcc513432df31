"""The model's part. A user's message spells out the calls to make, so any worker gets the same answer."""

import json
import re
import time
import uuid

from sureloop.testing import Call, Reply
from tests.system.proof import causes, office

ANSWER = "That is all done now, and here are a few more words about it."
_PLAN = re.compile(r"<plan>(.*?)</plan>")


def plan(*steps, delay=0.0, slips=False):
    """A message. Each step is a list of (tool, arguments), and `delay` is the pause between chunks.

    With `slips`, the model says what an output check takes out.
    """
    # A sub-agent's task is a plan within this one.
    body = json.dumps({"steps": steps, "delay": delay, "slips": slips}).replace("<", "\\u003c")
    return f"<plan>{body}</plan>"


def _words_in(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def _call(tool, arguments):
    if tool == "schedule_message":
        at = None if arguments.get("repeats") else time.time() + 1
        arguments = causes.reminder(f"mark_{uuid.uuid4().hex}", at, arguments.get("again", 0))
    return Call(tool, arguments)


def respond(request, witnessed):
    if office.CARD in json.dumps(request.messages):
        witnessed.unchecked.append(f"The model was given {request.messages}")
    if witnessed.causes:
        witnessed.causes.note_prompt(request.messages)
    if chain := causes.next_in_chain(request.messages):
        return Reply(_call(chain[0], {"again": chain[1]}))
    replies, plans = 0, ()
    for message in reversed(request.messages):
        replies += message["role"] == "assistant"
        if message["role"] == "user" and (plans := _PLAN.findall(_words_in(message["content"]))):
            break
    # It is told of a pending call even if the turn that made it has been refused or edited away.
    if not plans:
        return Reply(ANSWER)
    asked = json.loads(plans[-1])
    slip = office.PIN * asked["slips"]
    if replies >= len(asked["steps"]):
        return Reply(ANSWER + slip, delay=asked["delay"])
    calls = [_call(tool, arguments) for tool, arguments in asked["steps"][replies]]
    return Reply(f"Let me see to that right away.{slip}", *calls, delay=asked["delay"])
