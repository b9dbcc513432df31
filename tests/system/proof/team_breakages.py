"""Deliberate bugs in sub-agents, handoffs and handing to staff."""

import asyncio
import dataclasses

from sureloop.protocol.record import replace
from sureloop.protocol.values import Caller, Thread
from sureloop_agent_loop.core import child_logs, children, decide, handoffs, parents
from sureloop_agent_loop.core.draft import Draft
from sureloop_agent_loop.effects.sender import Sender
from sureloop_agent_loop.world_builder import WorldBuilder
from sureloop_gateway.routes import staff as staff_routes
from sureloop_gateway.stream.subagents import Subagents
from sureloop_platform.thread import fold_team
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Budget
from sureloop_platform.thread.waits import OnChild


async def _yes(*_):
    return True


def break_orphans(setattr_):
    """A parent forgets a paused child whose call it closes, and no child is erased."""
    setattr_(fold_team, "let_go", lambda state, _: state)
    setattr_(Sender, "_erase_hidden", _yes)


def break_late_word(setattr_):
    """A child goes on until word of a cancel reaches it, and that word is late."""

    async def send(self, thread, state, message, real=Sender._send):
        if isinstance(message, OnChild) and state.turn and state.turn.stop:
            await asyncio.sleep(10)
        await real(self, thread, state, message)

    setattr_(Sender, "_send", send)
    setattr_(WorldBuilder, "_is_wanted", _yes)


def break_cancel(setattr_):
    """A parent takes its stopped turn's children to be over, and to have done nothing. They go on."""

    def step(draft, real=decide._step):
        turn = draft.state.turn
        for call in turn.calls if turn and turn.stop else ():
            if draft.state.child(call.id):
                children.abandon(draft, call, "cancelled", "The run was stopped.")
        return real(draft)

    setattr_(decide, "_step", step)
    setattr_(parents, "dismiss", lambda _: None)


def break_childs_approval(setattr_):
    """Every decision goes down as an approval, and without its edit."""

    def pass_down(draft, child, decisions, real=children.pass_down, **options):
        real(draft, child, [replace(it, approved=True, edited_arguments=None) for it in decisions], **options)

    setattr_(children, "pass_down", pass_down)


def break_taint_down(setattr_):
    """Every child begins untainted."""

    def begin(draft, seen, call, child, real=parents._begin):
        real(draft, seen, call, replace(child, tainted=False))

    setattr_(parents, "_begin", begin)


def break_taint_up(setattr_):
    """No child taints its parent, by its words or its files."""

    def take_news(draft, seen, real=children.take_news):
        real(draft, dataclasses.replace(seen, state=replace(seen.state, tainted=False)))

    setattr_(children, "take_news", take_news)
    setattr_(child_logs, "_MOST_FILES", -99)


def break_family_repeats(setattr_):
    """A parent does not learn of its children's writes."""

    def report(*arguments, real=child_logs.report):
        return replace(real(*arguments), effects=())

    setattr_(child_logs, "report", report)


def break_scopes(setattr_):
    """Nobody is asked whether a user may have an agent."""
    setattr_(Caller, "lacks", lambda *_: [])


def break_budgets(setattr_):
    """Each child is given half of the turn's tokens and one call, and keeps only to its own limits."""

    def whole(draft):
        return Budget(tokens=draft.agent.limits.tokens, tool_calls=draft.agent.limits.tool_calls)

    setattr_(children, "_share", lambda draft, _: Budget(tokens=whole(draft).tokens // 2, tool_calls=1))
    setattr_(Draft, "budget", property(whole))


def break_lists(setattr_):
    """A child is a thread like any other."""
    setattr_(Thread, "is_hidden", property(lambda thread: thread.is_throwaway))


def break_childs_events(setattr_):
    """A stream does not suspend a child as its run pauses, and shows other results than history."""

    def events(self, entry, real=Subagents.events):
        for event in () if entry.kind == "run_ended" else real(self, entry):
            yield event.model_copy(update={"content": "?"}) if hasattr(event, "content") else event

    setattr_(Subagents, "events", events)


def break_handoffs(setattr_):
    """A turn may be handed off at will, and to any agent."""
    break_scopes(setattr_)
    setattr_(handoffs, "MAX_HANDOFFS", 99)


def break_staff(setattr_):
    """The model answers a thread that staff have, and a reply that is sent again is a new one."""

    async def write(gateway, member, handover_id, message, real=staff_routes._write):
        return await real(gateway, member, handover_id, message and message.model_copy(update={"id": None}))

    def needs_model(state):
        return state.current.needs_answer and not (state.staff and state.current.steps)

    setattr_(State, "needs_model", property(needs_model))
    setattr_(staff_routes, "_write", write)


BREAKAGES = {
    "orphans": break_orphans,
    "late word": break_late_word,
    "cancel": break_cancel,
    "child's approval": break_childs_approval,
    "taint down": break_taint_down,
    "taint up": break_taint_up,
    "family repeats": break_family_repeats,
    "scopes": break_scopes,
    "budgets": break_budgets,
    "lists": break_lists,
    "child's events": break_childs_events,
    "handoffs": break_handoffs,
    "staff": break_staff,
}
