"""Deliberate bugs in the work that outlives a request."""

import dataclasses
import secrets

from sureloop.protocol.record import replace
from sureloop.protocol.topics import REQUESTS
from sureloop_agent_loop import trigger_topics
from sureloop_agent_loop.core import admission, answers, openings
from sureloop_agent_loop.scheduler import Scheduler
from sureloop_agent_loop.webhooks import Deliveries
from sureloop_gateway.routes import callbacks, triggers
from sureloop_platform.outbox import Outgoing
from sureloop_platform.schedules import store
from sureloop_platform.thread import fold


def break_callbacks(setattr_):
    """A gateway acknowledges a callback before it is stored."""

    async def deliver(ports, callback, seconds):
        await ports.bus.publish(REQUESTS, callback.thread.key, callback)

    setattr_(callbacks, "_deliver", deliver)


def break_firing_twice(setattr_):
    """A schedule is due too soon, no pause holds, and each firing is also sent under another id."""

    async def fire(self, schedule, real=Scheduler._fire):
        again = self._request(schedule._replace(id="again" + schedule.id), 0)
        await self._handle(again.thread, again)
        await real(self, schedule)

    async def pause(*_):
        return None

    def first_firing(*arguments, real=store.first_firing):
        return real(*arguments) - 1

    setattr_(Scheduler, "_fire", fire)
    setattr_(store.Schedules, "pause", pause)
    setattr_(store, "first_firing", first_firing)


def break_firing_never(setattr_):
    """Every firing is skipped."""
    setattr_(openings, "_must_stay_out", lambda _, request, __: request.origin == "schedule")


def break_events(setattr_):
    """A webhook's repeat is taken for a new event, and a record's run has no payload."""

    def from_webhook(agent, trigger, body, _, tenancy, real=triggers.cause_of):
        return real(agent, trigger, body, secrets.token_hex(8), tenancy)

    def from_record(*arguments, real=trigger_topics.cause_of):
        return dataclasses.replace(real(*arguments), payload="{}")

    setattr_(triggers, "cause_of", from_webhook)
    setattr_(trigger_topics, "cause_of", from_record)


def break_words(setattr_):
    """A message that steers is stored twice, but its turn may end without it. An answer is replaced."""

    def say(draft, agent, messages, *rest, steers=False, real=admission._say):
        real(draft, agent, messages + [replace(it, id=f"{it.id}+") for it in messages if steers], *rest)

    def take_words(draft, run_id, call, _, real=answers._take_words):
        real(draft, run_id, call, "Yes.")

    setattr_(admission, "_say", say)
    setattr_(answers, "_take_words", take_words)


def break_chains(setattr_):
    """No run counts as unattended."""

    def enqueue(state, entry, real=fold._enqueue):
        return real(state, replace(entry, chained=False))

    setattr_(fold, "_enqueue", enqueue)


def break_webhooks(setattr_):
    """A webhook that is refused is not sent again, and each has a field for words."""

    async def post(*arguments, real=Deliveries._post):
        await real(*arguments)
        return 204, ""

    def of(*arguments, real=Outgoing.of, **details):
        return real(*arguments, **details, text="")

    setattr_(Deliveries, "_post", post)
    setattr_(Outgoing, "of", of)


BREAKAGES = {
    "callbacks": break_callbacks,
    "firing twice": break_firing_twice,
    "firing never": break_firing_never,
    "events": break_events,
    "words": break_words,
    "chains": break_chains,
    "webhooks": break_webhooks,
}
