"""Telling an edit from a new message or a repeat. The server never guesses one."""

from sureloop.protocol.values import Thread
from sureloop_gateway.runs.content import read_content
from sureloop_gateway.runs.run_input import ClientMessage, RunInput
from sureloop_platform.http.problems import invalid
from sureloop_platform.thread.entries import UserSaid, transcripts_in
from sureloop_platform.thread.store import Known, ThreadLog


async def edit_in(
    given: RunInput, log: ThreadLog, thread: Thread, known: Known
) -> tuple[str, tuple[int, ClientMessage]] | None:
    """The id of the message that is replaced, and the new one with its place in the request."""
    replaces, place = given.options.replaces, len(given.messages) - 1
    last = given.messages[-1] if given.messages and given.messages[-1].role == "user" else None
    if replaces and not (last and replaces in known.messages):
        raise invalid(
            "forwardedProps.replaces", "Name a stored message of the user's, and end with the new one."
        )
    if last is None:
        return None
    if last.id not in known.messages:
        return (replaces, given.new_messages(known.messages)[-1]) if replaces else None
    if replaces == last.id:
        return last.id, (place, last)
    turn = await log.turns(thread, known.messages[last.id], known.messages[last.id])
    text = read_content(last.content or "", f"messages[{place}].content", hears=True)[0]
    for said in (entry for entry in turn if isinstance(entry, UserSaid) and entry.message_id == last.id):
        # A client may hold a voice message with its transcript, or without.
        forms = (said.text, f"{said.text} {transcripts_in(turn).get(said.seq, '')}")
        if text.strip() and all(text.split() != form.split() for form in forms):
            return last.id, (place, last)
    return None
