"""The checker's rules for handoffs, and for threads that are with staff."""

from collections import Counter
from dataclasses import dataclass

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t

_MOST_HANDOFFS = 3


@dataclass
class StaffReply:
    """One message, however often it is sent."""

    handover_id: str
    is_acknowledged: bool = False


def with_handovers(stored):
    """Each entry, with the `HandedToStaff` that is in force as it is added, or None."""
    handed = None
    for entry in stored.own:
        yield entry, handed
        if isinstance(entry, t.HandedToStaff):
            handed = entry
        elif isinstance(entry, e.DeletionAsked) or (isinstance(entry, t.StaffSaid) and entry.what != "reply"):
            handed = None


def wrong_handoffs(stored, witnessed):
    per_turn, count = Counter(), 0
    for entry in stored.of(t.HandedOff | e.TurnBegan):
        count = count + 1 if isinstance(entry, t.HandedOff) else 0
        per_turn[entry.turn] = max(per_turn[entry.turn], count)
        if (agent := witnessed.agents.get(entry.agent)) is None:
            continue
        if lacking := set(agent.scopes) - set(witnessed.people[stored.thread.user_id].scopes):
            yield f"{entry.agent} took over, though its user lacks {sorted(lacking)}"
    yield from (f"turn {turn} was handed off {n} times" for turn, n in per_turn.items() if n > _MOST_HANDOFFS)


def wrong_with_staff(threads, replies):
    """`replies` are by their text."""
    stored_times = Counter()
    for stored in threads:
        heard_at = 0
        for entry, handed in with_handovers(stored):
            match entry:
                case e.AttemptStarted() if handed:
                    yield f"the model was called while {handed.handover_id} was with staff"
                case t.StaffSaid() if handed is None:
                    yield f"a {entry.what} came to a thread that staff did not have"
                case t.StaffSaid(what="reply"):
                    stored_times[entry.text] += 1
                    if entry.text not in replies or replies[entry.text].handover_id != handed.handover_id:
                        yield f"{entry.text} was not sent to {handed.handover_id}"
                case t.StaffSaid(what="expiry") if entry.at < heard_at + handed.seconds:
                    yield f"{handed.handover_id} expired early"
            heard_at = entry.at if isinstance(entry, t.HandedToStaff | t.StaffSaid) else heard_at
        if stored.state and stored.state.staff:
            yield f"{stored.state.staff.id} never came back"
    for text, reply in replies.items():
        if not reply.is_acknowledged <= stored_times[text] <= 1:
            yield f"{text} is stored {stored_times[text]} times"


def counted(threads):
    counts = Counter()
    for stored in threads:
        counts["handovers: to an agent"] += len(stored.of(t.HandedOff))
        counts["handovers: to staff"] += len(stored.of(t.HandedToStaff))
        counts.update(f"staff: {it.what}" for it in stored.of(t.StaffSaid))
    return +counts
