"""A run that leaves no thread, as for suggestions. It is shown the conversation, but only as data."""

from sureloop.protocol.text import shorten
from sureloop.protocol.values import Thread
from sureloop_gateway.runs.content import MAX_MESSAGE_CHARACTERS, read_content
from sureloop_gateway.runs.run_input import ClientMessage, RunInput
from sureloop_gateway.views.history import newest_messages
from sureloop_platform.http.problems import invalid
from sureloop_platform.ports import Ports

_MESSAGES = 20
# With JSON's escapes, all of them still fit the limit for `context`.
_CHARACTERS = MAX_MESSAGE_CHARACTERS // _MESSAGES // 4


async def as_throwaway(ports: Ports, user_id: str, given: RunInput) -> RunInput:
    """The conversation is the stored one if `threadId` names one, or else the client's own."""
    if not given.messages or given.messages[-1].role != "user":
        raise invalid("messages", "End a throwaway run's messages with one from the user.")
    *earlier, last = given.messages
    thread = Thread(user_id=user_id, id=given.thread_id)
    if (state := (await ports.log.head(thread)).state).exists:
        stored, _ = await newest_messages(ports, thread, (state.turns + 1, 0), 3 * _MESSAGES, lambda _: True)
        earlier = [
            ClientMessage(id=it.id, role=it.role, content=(it.metadata or {}).get("checkedText", it.content))
            for it in stored
            if it.id != last.id
        ]
    lines = [
        f"{message.role}: {shorten(words, _CHARACTERS)}"
        for message in earlier[-3 * _MESSAGES :]
        if message.role in ("user", "assistant") and (words := _words(message))
    ][-_MESSAGES:]
    conversation = [{"description": "The conversation so far", "value": "\n".join(lines)}] if lines else []
    return given.model_copy(
        update={
            "messages": [ClientMessage(id=last.id, role="user", content=_words(last))],
            "context": [*(given.context or ()), *conversation],
            "resume": None,
        }
    )


def _words(message: ClientMessage) -> str:
    return read_content(message.content or "", "messages", hears=True)[0]
