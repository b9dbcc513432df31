"""Telling an edit from a new message or a repeat. The server never guesses one."""

from sureloop.protocol.values import Thread
from sureloop_gateway.runs.content import read_content
from sureloop_gateway.runs.run_input import RunInput
from sureloop_platform.http.problems import invalid
from sureloop_platform.thread.entries import UserSaid, transcripts_in
from sureloop_platform.thread.store import Known, ThreadLog


async def replaced_by(given: RunInput, log: ThreadLog, thread: Thread, known: Known) -> str | None:
    """The id of the stored message that the request is an edit of."""
    replaces, place = given.options.replaces, len(given.messages) - 1
    last = given.messages[-1] if given.messages and given.messages[-1].role == "user" else None
    if replaces and not (last and replaces in known.messages):
        raise invalid(
            "forwardedProps.replaces", "Name a stored message of the user's, and end with the new one."
        )
    if last is None or last.id not in known.messages or replaces == last.id:
        return replaces
    text = read_content(last.content or "", f"messages[{place}].content", hears=True)[0].strip()
    # A tab that missed an edit holds an earlier version, and must not undo that edit by regenerating.
    versions = [it for it in await log.versions(thread, last.id) if isinstance(it, UserSaid)]
    forms = {said.text.strip() for said in versions}
    for said in (said for said in versions if said.audio):
        transcripts = transcripts_in(await log.turns(thread, said.turn, said.turn))
        forms.add(f"{said.text}\n{transcripts.get(said.seq, '')}".strip())
    return last.id if text and versions and text not in forms else None
