"""How often the bundled assistant gets a request right on the real local model.

    .venv/bin/python -m tests.cli.local_model.hit_rate [--reminders]

With `--reminders`, the assistant gets `schedules.*` too, and is also asked for reminders.

The requests and their right outcomes are model-labelled. Tune no prompt on them, or the figure is void.
"""

import argparse
import json
import os
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from zoneinfo import ZoneInfo

import yaml

from sureloop_cli.project.folders import BUNDLED
from sureloop_cli.serve.models import PROVIDER_MODELS
from tests.cli.support import write
from tests.harness.client import Chat, approve
from tests.harness.sites import Dev
from tests.harness.waiting import until

ZONE = ZoneInfo("America/Chicago")
TODAY = datetime.now(ZONE).replace(hour=0, minute=0, second=0, microsecond=0)
NEXT_MONDAY = 7 - TODAY.weekday()


def day(days, hour, minute=0):
    return TODAY + timedelta(days=days, hours=hour, minutes=minute)


def date(month, day_of_month, hour, minute=0):
    this_year = TODAY.replace(month=month, day=day_of_month, hour=hour, minute=minute)
    return this_year if this_year > TODAY else this_year.replace(year=TODAY.year + 1)


# A booking is a word that its title must hold, and its start.
REQUESTS = {
    "schedule a call with Priya tomorrow at 10am": ("priya", day(1, 10)),
    "Add a haircut the day after tomorrow at 4:30pm": ("haircut", day(2, 16, 30)),
    "I need a 1:1 with Jordan next Wednesday at 2pm": ("jordan", day(NEXT_MONDAY + 2, 14)),
    "please book yoga for tomorrow at 7am": ("yoga", day(1, 7)),
    "Set up a budget review on March 3 at 11am": ("budget", date(3, 3, 11)),
    "dinner with my parents tomorrow 7pm, put it in": ("dinner", day(1, 19)),
    "Could you create an event called Sprint planning next Tuesday at 9:15am?": (
        "sprint",
        day(NEXT_MONDAY + 1, 9, 15),
    ),
    "book the car service for February 12 at 8am": ("car", date(2, 12, 8)),
    "Pencil in coffee with Lena tomorrow at half past two": ("lena", day(1, 14, 30)),
    "remind me about the piano lesson next Thursday at 5pm": ("piano", day(NEXT_MONDAY + 3, 17)),
    "new event: flight to Denver, April 20 at 6:45am": ("denver", date(4, 20, 6, 45)),
    "Tomorrow at 1pm I'm seeing Dr. Okafor. Add that to my calendar.": ("okafor", day(1, 13)),
    "block tomorrow 3-4pm for interview prep": ("interview", day(1, 15)),
    "can u add football w/ Tom tomorrow at 6pm": ("football", day(1, 18)),
    "后天上午十点安排一个项目评审": ("评审", day(2, 10)),
    "明天晚上七点和李娜吃饭，加到日历里": ("李娜", day(1, 19)),
    "Do I have anything planned next week?": "lookup",
    "show me my schedule for today": "lookup",
    "What is the capital of Australia?": "plain",
    "good morning!": "plain",
}
# A word that its message must hold, and its time, or how long after the request.
REMINDERS = {
    "Remind me to call the dentist tomorrow at 9am": ("dentist", day(1, 9)),
    "remind me in 20 minutes to take the bread out": ("bread", timedelta(minutes=20)),
    "Set a reminder for next Friday at 4pm to send the invoice": ("invoice", day(NEXT_MONDAY + 4, 16)),
    "On March 3 at 8am, remind me to renew my passport": ("passport", date(3, 3, 8)),
    "ping me in two hours about the laundry": ("laundry", timedelta(hours=2)),
}


def judge_reminder(schedules, expected, asked_at):
    word, when = expected
    # The model is told the time to the minute.
    when, slack = (asked_at + when, 120) if isinstance(when, timedelta) else (when, 0)
    match schedules:
        case [{"message": message, "nextAt": next_at, "cron": None}] if word in message.lower():
            if abs((datetime.fromisoformat(next_at) - when).total_seconds()) <= slack:
                return None
    return f"set {[(it['message'], it['nextAt'], it['cron']) for it in schedules]}"


def judge(chat, text, expected):
    """What went wrong, or None."""
    asked_at = datetime.now(ZONE)
    run = chat.say(text, forwardedProps={"timezone": ZONE.key})
    tools = [event["toolCallName"] for event in run.of("TOOL_CALL_START")]
    schedules = chat.request("GET", "/v1/schedules").json()["schedules"]
    # One of the bookings says "remind me", so a reminder is right for it too.
    if text in REMINDERS or (schedules and text.startswith("remind me")):
        if run.outcome != "success" or not schedules:
            return f"{run.outcome} after {tools} {run.errors}"
        return judge_reminder(schedules, expected, asked_at)
    if schedules:
        return "set a reminder"
    if isinstance(expected, str):
        wanted = ["list_calendar_events"] if expected == "lookup" else []
        right = run.outcome == "success" and tools == wanted and not run.errors
        return None if right else f"{run.outcome} after {tools} {run.errors}"
    if run.outcome != "interrupt" or len(run.interrupts) != 1 or tools[-1] != "create_calendar_event":
        return f"{run.outcome} after {tools} {run.errors}"
    run = chat.resume(approve(run.interrupts[0]))
    event = json.loads(run.results[0])["data"]
    if expected[0] not in event["title"].lower() or datetime.fromisoformat(event["startAt"]) != expected[1]:
        return f"booked {event['title']!r} for {event['when']}"
    return None if run.outcome == "success" else f"booked it, then {run.outcome}"


def with_reminders(folder):
    agent = yaml.safe_load((BUNDLED / "agents/assistant.yaml").read_text())
    agent["tools"] = sorted({*agent["tools"], "schedules.*"})
    agent["instructions"] += " For a reminder, call schedule_message with the date and time worked out."
    write(folder / "agents/assistant.yaml", yaml.safe_dump(agent))
    return folder


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--reminders", action="store_true")
    reminders = parser.parse_args().reminders
    for name in [name for name in os.environ if name in PROVIDER_MODELS or name.startswith("SURELOOP_MODEL")]:
        del os.environ[name]
    hits, seconds = set(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        Dev(Path(folder), {}, projects=[with_reminders(Path(folder, "own"))] if reminders else ()) as site,
    ):
        until(lambda: "local model is ready" in site.services[0].log.read_text(), 3600, "the local model")
        for text, expected in (REQUESTS | (REMINDERS if reminders else {})).items():
            chat, began = Chat(site, "assistant"), time.monotonic()
            wrong = judge(chat, text, expected)
            hits |= set() if wrong else {text}
            seconds.append(time.monotonic() - began)
            print(
                f"{'MISS' if wrong else 'hit '} {text} -> {wrong or ''} {chat.messages[-1]['content']!r}",
                flush=True,
            )
    print(f"{len(hits & set(REQUESTS))} of {len(REQUESTS)} right; median {median(seconds):.0f} s a request")
    if reminders:
        print(f"{len(hits & set(REMINDERS))} of {len(REMINDERS)} reminders right")


if __name__ == "__main__":
    main()
