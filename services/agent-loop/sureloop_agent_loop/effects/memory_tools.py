"""The tools of `memory.*`."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

from sureloop.protocol.events import RunCall
from sureloop.protocol.text import dump_json
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.guards.arguments import check_by, schema_problem
from sureloop_agent_loop.effects import history_search
from sureloop_platform.agents.own_tools import FORGET, OWN_TOOLS, SEARCH_HISTORY
from sureloop_platform.ports import Ports
from sureloop_platform.users.memories import MAX_NOTES, Memories

STOPPED = Outcome.failure("outcome_unknown", "The run was stopped. The notes may or may not have changed.")
_FULL = Outcome.failure("tool_failed", f"A user may have {MAX_NOTES} notes. Forget one first.")


async def run(ports: Ports, call: RunCall) -> Outcome:
    spec = next(spec for spec in OWN_TOOLS if spec.name == call.tool)
    if problem := schema_problem(call.arguments, check_by(spec.parameters)):
        return Outcome.failure("invalid_arguments", problem)
    arguments, memories = json.loads(call.arguments), Memories(ports.database)
    if spec is SEARCH_HISTORY:
        return await _search(ports, call, arguments["query"])
    if spec is FORGET:
        was_there = await memories.delete(call.thread.user_id, arguments["id"])
        return Outcome(
            content=dump_json("It is forgotten." if was_there else "No note has that id now."), trusted=True
        )
    if not (text := " ".join(arguments["text"].split())):
        return Outcome.failure("invalid_arguments", "text: A note needs words.")
    id_ = await memories.add(call.thread, text)
    return Outcome(content=dump_json({"id": id_}), trusted=True) if id_ else _FULL


async def _search(ports: Ports, call: RunCall, query: str) -> Outcome:
    found, zone = (
        await history_search.find(ports.database, ports.log, call.thread.user_id, query),
        ZoneInfo(call.caller.timezone),
    )
    listed = [
        {
            "threadId": it.thread_id,
            "date": f"{datetime.fromtimestamp(it.at, zone):%Y-%m-%d}",
            "user": it.user,
            "assistant": it.assistant,
        }
        for it in found
    ]
    return Outcome(content=dump_json(listed), trusted=not any(it.tainted for it in found))
