"""The conversation: read a line, follow its run, ask for approvals, and again."""

import asyncio
import io
import shlex
import sys
import uuid
from collections.abc import AsyncGenerator
from contextlib import suppress

from sureloop import AsyncClient, ClientError
from sureloop.client.turns import Json
from sureloop_cli.chat.approvals import decide
from sureloop_cli.chat.errors import ChatError, explained
from sureloop_cli.chat.region import machine_region
from sureloop_cli.chat.run import Run
from sureloop_cli.chat.screen import Screen, harmless
from sureloop_cli.chat.view import ChatView
from sureloop_cli.commands import chat_command


def run_chat(url: str, agent: str | None, thread: str | None, token: str | None) -> int:
    """Returns the exit code."""
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    screen = Screen()
    session = None
    try:
        client = _client(url, token, screen)
        agent = _choose_agent(agent, [it["name"] for it in asyncio.run(client.agents())])
        session = Session(client, screen, agent, thread or uuid.uuid4().hex[:12])
        screen.line(f"Talking to {agent}. Ctrl-C cancels a run, and Ctrl-D leaves.", "dim")
        with suppress(EOFError):
            session.converse(reopen=bool(thread))
    except (ChatError, ClientError) as error:
        screen.end_line()
        print(harmless(explained(error)), file=sys.stderr)
        return 1
    finally:
        if session and session.exists:
            if session.waiting:
                what = "question" if session.waiting[0]["reason"] == "input_required" else "approval"
                screen.line(f"The {what} is still waiting for an answer.", "yellow")
            options = f"--thread {shlex.quote(session.thread)}"
            options += "" if agent == "assistant" else f" --agent {agent}"
            again = ", with a token for the same user" if token else ""
            screen.line(f"To reopen this thread{again}: {chat_command(url)} {options}", "dim")
    return int(session.failed and not screen.interactive)


def _client(url: str, token: str | None, screen: Screen) -> AsyncClient:
    def on_retry(error: ClientError) -> None:
        why = f"{error.detail} Waiting…" if error.status else "The connection dropped. Reconnecting…"
        screen.line(why, "dim")

    region = machine_region()
    try:
        return AsyncClient(
            url, token, timezone=region.get("timezone"), locale=region.get("locale"), on_retry=on_retry
        )
    except ValueError as error:
        # It begins with the argument's name, which is the option's too.
        raise ChatError(f"--{error}") from None


def _choose_agent(wanted: str | None, offered: list[str]) -> str:
    name = wanted or (offered[0] if len(offered) == 1 else "assistant")
    if not offered:
        raise ChatError("Every agent here needs a scope that your token lacks.")
    if name not in offered:
        raise ChatError(f"You have no agent called {name}. Choose one with --agent: {', '.join(offered)}.")
    return name


class Session:
    def __init__(self, client: AsyncClient, screen: Screen, agent: str, thread: str) -> None:
        self.thread = thread
        self.exists = False
        self.failed = False
        self.waiting: list[Json] = []
        self._client = client
        self._screen = screen
        self._agent = agent
        self._transcript = ChatView(screen)

    def converse(self, *, reopen: bool) -> None:
        """Until the end of input, which raises `EOFError`."""
        if reopen:
            self._reopen()
        while True:
            try:
                if self.waiting:
                    self._settle()
                else:
                    self._screen.line(self._hint(), "dim")
                    text = self._screen.ask("> ")
                    self._catch_up()
                    self._send(text)
            except (ChatError, ClientError) as error:
                # A person can try again. A script's later lines would make no sense.
                if not self._screen.interactive:
                    raise
                self._screen.line(explained(error), "red")
            except KeyboardInterrupt:
                if not self._screen.interactive:
                    raise
                self._screen.line("Ctrl-D leaves.", "dim")

    def _reopen(self) -> None:
        page = self._history()
        if page is None:
            self._screen.line(f"You have no thread {self.thread} yet, so this starts it.", "dim")
            return
        self.exists = True
        if page["nextCursor"]:
            self._screen.line("Older messages are not shown.", "dim")
        self._show(page)

    def _hint(self) -> str:
        if self._transcript.with_staff:
            return "This thread is with staff. Press Enter to look for their reply."
        return "A call is pending. Press Enter to look for its outcome." if self._transcript.pending else ""

    def _catch_up(self) -> None:
        """When a pending call ends or staff reply, the platform opens a run that we have not begun."""
        if (self._transcript.pending or self._transcript.with_staff) and (page := self._history()):
            self._show(page)

    def _history(self) -> Json | None:
        try:
            return asyncio.run(self._client.history(self.thread))
        except ClientError as error:
            if error.code == "thread_not_found":
                return None
            raise

    def _show(self, page: Json) -> None:
        self._transcript.messages(page["messages"])
        self._transcript.pending = {pending["toolCallId"] for pending in page["pending"]}
        self._transcript.with_staff = page["status"] == "with_staff"
        self.waiting = page["interrupts"]
        if page["status"] == "running":
            self._follow(self._client.attach(self.thread))

    def _send(self, text: str) -> None:
        if text:
            # The message takes its run's id.
            self._transcript.sent(run_id := uuid.uuid4().hex)
            self._follow(self._client.stream(self._agent, text, thread=self.thread, run_id=run_id))

    def _settle(self) -> None:
        try:
            resume = decide(self._screen, self.waiting, self._transcript.calls)
        except KeyboardInterrupt:
            self.waiting = []
            asyncio.run(self._client.cancel(self.thread))
            self._screen.line("Cancelled. Nothing was approved.", "yellow")
        else:
            self._follow(self._client.stream(self._agent, thread=self.thread, resume=resume))

    def _follow(self, events: AsyncGenerator[Json, None]) -> None:
        run = Run(self._client, self.thread, self._screen, self._transcript)
        try:
            asyncio.run(run.follow(events))
        finally:
            # Otherwise our answers never arrived, and the same questions are still open.
            if run.answered:
                self.exists, self.waiting = True, run.interrupts
        self.failed |= run.failed
