"""What opens a run besides a request, as it is seen from outside. Both suites share it.

Each text that matters holds a *mark* of its own, so the checker can follow it with no id of Sureloop's.
"""

import json
import re
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import inf

from sureloop.protocol.values import Thread

MARK = re.compile(r"mark_\w+")
UNATTENDED_RUNS = 3
# How many times a call is made again when it ends. The last would go beyond the bound.
CHAINS = (0, 0, 1, UNATTENDED_RUNS + 2)
_AGAIN = re.compile(r"again:(\w+):([1-9])")


@dataclass
class Callback:
    """One result or error, which is sent until it is answered."""

    call_id: str
    mark: str
    sent_at: float
    acknowledged_at: float = inf
    # It got a 404.
    is_unknown: bool = False


@dataclass
class Schedule:
    thread: Thread
    # None if it fires every minute.
    at: float | None
    asked_at: float
    # Without a thread of its own, each firing gets a new one.
    in_thread: bool = True
    by_model: bool = False
    # None if its owner never found out.
    is_made: bool | None = None
    # The times that its request was sent again after `at`. It may have been gone by then, and so made anew.
    late_repeats: int = 0

    def request(self, agent, message):
        thread_id = self.thread.id if self.in_thread else None
        return {"agent": agent, "message": message, "threadId": thread_id, **_when(self.at)}


@dataclass
class Pause:
    """From when it was acknowledged until a resume was sent."""

    since: float
    until: float = inf


@dataclass
class Event:
    by: str
    # One for each sending, since a repeat may name another.
    threads: list[Thread] = field(default_factory=list)
    is_acknowledged: bool = False
    # Each (thread id, run id) that a 202 named.
    told: set = field(default_factory=set)

    def payload(self, mark, person, thread):
        """For one more sending."""
        self.threads.append(thread)
        return {"id": mark, "user": person.name, "tenant": person.tenant, "thread": thread.id}


@dataclass(frozen=True)
class Words:
    """What a request brought."""

    mark: str
    is_message: bool = True
    # The call of `ask_user` that it was meant for.
    answers: str | None = None


@dataclass
class Causes:
    callbacks: list[Callback] = field(default_factory=list)
    # These three are by mark. The schedules are those that were asked for through the API.
    schedules: dict[str, Schedule] = field(default_factory=dict)
    pauses: dict[str, list[Pause]] = field(default_factory=dict)
    events: dict[str, Event] = field(default_factory=dict)
    # By (thread key, run id).
    words: dict[tuple[str, str], list[Words]] = field(default_factory=dict)
    # Each mark that the model was given, and those that one prompt had in two of its user's messages.
    heard: set[str] = field(default_factory=set)
    heard_twice: set[str] = field(default_factory=set)
    # What the receiver took, if there is one.
    webhooks: list[dict] | None = None

    def sending(self, call_id, body):
        """Progress and repeats are not noted."""
        callback = Callback(call_id, mark_in(json.dumps(body)), time.time())
        if callback.mark and all(it.mark != callback.mark for it in self.callbacks):
            self.callbacks.append(callback)
        return callback

    def paused(self, mark):
        self.pauses.setdefault(mark, []).append(pause := Pause(time.time()))
        return pause

    def note_prompt(self, messages):
        given = [
            (it["role"], MARK.findall(json.dumps(it["content"])))
            for it in messages
            if it["role"] != "assistant"
        ]
        self.heard.update(mark for _, marks in given for mark in marks)
        said = Counter(mark for role, marks in given if role == "user" for mark in marks)
        self.heard_twice.update(mark for mark, count in said.items() if count > 1)


def mark_in(text):
    return next(iter(MARK.findall(text)), None)


def _when(at):
    return {"at": datetime.fromtimestamp(at, UTC).isoformat()} if at else {"cron": "* * * * *"}


def reminder(mark, at, again=0):
    """The arguments of `schedule_message`."""
    return {"message": f"Remind me. {mark} again:schedule_message:{again}", **_when(at)}


def next_in_chain(messages):
    """The tool that the model calls again, if its last message asks for that, and how often after this."""
    found = messages[-1]["role"] == "user" and _AGAIN.search(json.dumps(messages[-1]["content"]))
    return (found[1], int(found[2]) - 1) if found else None


def call_backs(chance, call_id, again=0):
    """Lists of bodies to send at once. There may be no result among them."""

    def body(number):
        mark = f"mark_{call_id}_{number}"
        return {"error": mark} if chance.random() < 0.2 else {"result": f"{mark} again:poll:{again}"}

    if chance.random() < 0.3:
        yield [{"progress": {"message": "Half way", "fraction": 0.5}}]
    if chance.random() < 0.15:
        return
    yield (first := [body(number) for number in range(chance.choice([1, 1, 2]))])
    yield chance.choice([[], first[:1], [body(2)]])
