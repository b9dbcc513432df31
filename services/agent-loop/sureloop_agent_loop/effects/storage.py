"""What the loop needs from storage: whole results, and tokens for runners."""

import re
from contextlib import suppress
from functools import partial
from typing import Any

from sureloop.protocol.events import MAX_EVENT_BYTES, CallCommand, RunCall, StorageAccess
from sureloop.protocol.values import FileRef, Outcome, Thread
from sureloop.storage import FileRefused
from sureloop_agent_loop.core.builtins.load_skill import LOAD_SKILL
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT, page_of
from sureloop_agent_loop.core.prompt.conversation import for_model, texts_of
from sureloop_platform.call_tokens import CallTokens, Grant, files_named_in
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings
from sureloop_platform.thread.entries import Afterword, CallFinished, ContextRead, late_id, result_id

_NO_SUCH_ID = Outcome.failure("invalid_arguments", "call_id: nothing in this conversation has it.")


class ThreadFiles:
    def __init__(self, ports: Ports, settings: Settings) -> None:
        self._ports = ports
        self._inline_bytes = settings.inline_result_bytes
        secret = settings.service_secret
        self._tokens = CallTokens(secret.get_secret_value()) if secret else None

    def with_access(self, toolset: str, command: CallCommand, folder: str | None) -> CallCommand:
        """With no folder there is no log to keep small either, so a result is stored only if it must be."""
        if self._ports.storage is None or self._tokens is None:
            return command
        files = files_named_in(command.arguments) if isinstance(command, RunCall) else ()
        grant = Grant(command.thread.user_id, toolset, command.call_id, folder or "", files)
        token = self._tokens.mint(grant, command.caller if isinstance(command, RunCall) else None)
        inline_bytes = self._inline_bytes if folder else MAX_EVENT_BYTES
        access = StorageAccess(url=self._ports.storage.url, token=token, inline_bytes=inline_bytes)
        return command.model_copy(update={"storage": access})

    async def text_of(self, thread: Thread, file: FileRef) -> str | None:
        data = await self._read(thread, file)
        return None if data is None else data.decode(errors="replace")

    async def read_result(self, thread: Thread, call_id: str, **page: Any) -> Outcome:
        """The built-in tool. It reads only what this thread's model was meant to see."""
        if named := re.fullmatch(r"text_([0-9]{1,9})_([0-9]{1,9})[0-9_]*", call_id):
            log, turn = self._ports.log, int(named[1])
            whole = await log.after(thread, int(named[2]) - 1, limit=1)
            texts = texts_of(await log.turns(thread, turn, turn, whole[0].run_id if whole else ""))
            return _for_model_alone(page_of(texts[call_id], **page)) if call_id in texts else _NO_SUCH_ID
        find = partial(self._ports.log.message, thread)
        result = await find(late_id(call_id)) or await find(result_id(call_id))
        if not isinstance(result, CallFinished | Afterword | ContextRead):
            return _NO_SUCH_ID
        file = result.outcome.rest_for_model
        if (text := await self.text_of(thread, file) if file else for_model(result.outcome)) is None:
            return Outcome.failure("tool_failed", "The stored result is lost or damaged.")
        is_own = result.outcome.for_model is not None and result.tool in (LOAD_SKILL.name, READ_RESULT.name)
        if is_own or isinstance(result, ContextRead):
            return _for_model_alone(page_of(text, **page))
        return Outcome(content=page_of(text, **page))

    async def _read(self, thread: Thread, file: FileRef) -> bytes | None:
        if self._ports.storage:
            with suppress(FileRefused):
                return await self._ports.storage.read(file, user_id=thread.user_id)
        return None


def _for_model_alone(page: str) -> Outcome:
    """A client is shown every result, and must not see a skill, a brief or a withheld answer in one."""
    return Outcome(content="Read a part of the conversation again.", for_model=page)
