"""Threads that are long enough for summaries, and documents to put in them."""

import json
import re

from sureloop.protocol.events import UserMessage
from sureloop.protocol.values import Document, FileRef
from sureloop_agent_loop.core.inputs import Summarised
from sureloop_agent_loop.core.prompt.summary import request_for
from sureloop_platform.thread import branches
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from tests.agent_loop.core.table import Table

BUDGET = 6000


class Chat(Table):
    """Each message holds a fact, and the summariser keeps just the facts that it is given."""

    def __init__(self, **agent):
        super().__init__(summary=True, limits={"context_tokens": BUDGET}, **agent)

    def tell(self, fact, words=250, **fields):
        self.request(messages=(UserMessage(id=f"fact{fact}", text=f"#{fact} {'word ' * words}"),), **fields)
        known = facts_in(self.prompt().messages)
        self.reply("Noted.")
        return known

    def tell_until_due(self):
        while not self.state.summarising:
            self.tell(self.state.turns + 1)

    def report(self):
        begun = self.state.summarising
        entries = sorted(self.log, key=lambda it: (it.turn, it.seq))
        covered = [it for it in entries if begun.first_turn <= it.turn <= begun.last_turn]
        edits = branches.message_edits_in(it for it in entries if it.turn > begun.last_turn)
        wanted = request_for(covered, edits, self.summary, BUDGET)
        assert wanted.tokens < BUDGET
        facts = sorted(facts_in(wanted.messages or (self.summary and self.summary.text)))
        text = " ".join(f"#{it}" for it in facts)
        return Summarised(begun.id, None, text, wanted.last_turn, wanted.skills, wanted.documents)

    def fork(self, through):
        self.log = branches.taken_by_fork(self.log, through)
        self.state = fold(
            [*self.log, e.Forked(seq=self.state.head + 1, turn=through, title="", renamed=False)]
        )


def facts_in(messages):
    return set(map(int, re.findall(r"#(\d+)", json.dumps(messages))))


def document(n, size=300, scans=()):
    about = Document(pages=12, text_bytes=size, scans=scans)
    return FileRef(
        id=f"file_{n:024x}",
        mime_type="application/pdf",
        size=1,
        sha256=str(n),
        bucket="",
        path="",
        document=about,
    )


def send(table, *files):
    table.request(messages=(UserMessage(id=f"m{len(table.log)}", text="Read it.", files=files),))
