"""What must hold of the events that one run's client got, over all of its connections."""

from sureloop_platform.thread.entries import (
    DELETED,
    AttemptStarted,
    ModelReplied,
    RunAccepted,
    RunEnded,
    released_in,
)
from tests.harness import transcript


def faults_in(events, log, is_deleted):
    """It must be one well-formed run, and leave the client with the log's own words and no others."""
    # AG-UI lets an error end a run at any point, even within a message.
    if is_deleted and events[-1].get("message") == DELETED:
        return
    messages = []
    try:
        transcript.verify(events)
        for event in events:
            transcript.apply(messages, event)
    except (AssertionError, StopIteration) as error:
        yield f"is malformed: {error!r}, in {[event['type'] for event in events]}"
    attempts = {entry.attempt_id for entry in log if isinstance(entry, AttemptStarted)}
    released = released_in(log)
    replies = {
        it.message_id: released.get(it.seq, it.text if it.shown else "")
        for it in log
        if isinstance(it, ModelReplied)
    }
    # A stream's last snapshot may show a later run's reply while that still waits for its checks.
    ends = (it.seq for it in log if isinstance(it, RunEnded) and it.run_id == events[0].get("runId"))
    after = log[next(ends, len(log)) :]
    held = {it.message_id for it in after if isinstance(it, ModelReplied) and it.seq in released}
    # A deletion may cut a stream short.
    for message in () if is_deleted else messages:
        if message["id"] in held and not message.get("content"):
            continue
        if message["id"] in attempts and message.get("content", "") != replies.get(message["id"]):
            yield f"left {message}, where the log has {replies.get(message['id'])!r}"


def about_children(events, log, history):
    """A child's events come while it is open, and its calls and results are those that history has."""
    is_open, stored = set(), {message["id"]: message for message in history or ()}
    is_whole = history and not any(
        isinstance(it, RunAccepted) and (it.edit or it.purpose == "again") for it in log
    )
    for event in (it for it in events if "subagentRunId" in it):
        kind, child = event["type"], event["subagentRunId"]
        if kind == "SUBAGENT_STARTED":
            is_open.add(child)
        if not {child, event.get("parentSubagentRunId", child)} <= is_open:
            yield f"has {event} outside its sub-agent"
        if kind in ("SUBAGENT_FINISHED", "SUBAGENT_ERROR"):
            is_open.discard(child)
        elif kind in ("TOOL_CALL_START", "TOOL_CALL_RESULT"):
            message = stored.get(event.get("parentMessageId") or event["messageId"], {})
            said = message.get("subagentRunId"), message.get("content") if "content" in event else None
            if (message or is_whole) and said != (child, event.get("content")):
                yield f"has {event}, where history has {message}"
