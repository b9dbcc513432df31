"""The checker's rules for users who have been erased."""

import json
import re

from sureloop_platform.db import tables
from sureloop_platform.thread import entries as e

_NAMED = re.compile(r'"user_id":"([^"]*)"')
_TOMBSTONE = ("thread_deleted", "files_erased")


def leftovers(query, threads, witnessed):
    """It reads every table of the platform's, so a new one is covered unasked."""
    gone = witnessed.erased - witnessed.came_back
    keys = {stored.thread.key for stored in threads if stored.thread.user_id in gone}
    for table in tables.metadata.sorted_tables if gone else ():
        for row in query(f"SELECT * FROM {table.name}"):
            texts = [value for value in row if isinstance(value, str)]
            names = {*texts, *(name for text in texts for name in _NAMED.findall(text))}
            yield from (f"{table.name} still names {user_id}: {tuple(row)}" for user_id in names & gone)
    for key, body in query("SELECT thread, body FROM entries") if keys else ():
        if key in keys and json.loads(body)["kind"] not in _TOMBSTONE:
            yield f"{key} still holds {body}"


def left_with_tools(threads, witnessed):
    """`on_erase` runs, and after their last effect."""
    ends = (end for stored in threads for end in stored.of(e.CallFinished | e.CallSettled))
    # A frozen runner may still make these, at any time.
    unknown = {end.call_id for end in ends if end.outcome.error == "outcome_unknown"}
    yield from (f"on_erase never ran for {it}" for it in witnessed.erased - witnessed.on_erase_at.keys())
    for effect in witnessed.effects:
        is_late = effect.at > witnessed.on_erase_at.get(effect.user_id, effect.at)
        if is_late and not (effect.repeatable or effect.call_id in unknown):
            yield f"{effect.tool} took effect for {effect.call_id} after on_erase"
