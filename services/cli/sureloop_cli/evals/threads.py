"""A case's threads in memory, driven through the real core. Nothing here can reach a tool."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from sureloop.protocol.values import Document, FileRef, Thread
from sureloop.tools.listed import ListedToolset
from sureloop_agent_loop.core.decide import decide
from sureloop_agent_loop.core.inputs import ChildSeen, Input, ParentSeen, Tick, World
from sureloop_agent_loop.core.prompt.building import Prompt, build_prompt
from sureloop_agent_loop.core.prompt.turns import by_turn
from sureloop_agent_loop.core.prompt.window import oldest_turn_to_restore
from sureloop_agent_loop.core.summaries import in_turn
from sureloop_agent_loop.records import claims_of
from sureloop_platform.agents.spec import Agent
from sureloop_platform.agents.tool_matching import Toolsets, has_notes
from sureloop_platform.cases.files import Case, File
from sureloop_platform.cases.observing import observed
from sureloop_platform.cases.steps import Json
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.branches import taken_by_fork
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.state import OpenCall, State

USER = "user"
# Unlike a tick, it lets no time limit end the turn.
_NOTHING = ChildSeen("", State())


class Differs(Exception):
    """The case has failed. The message is its first difference."""


@dataclass(frozen=True)
class Project:
    agents: Mapping[str, Agent]
    toolsets: Toolsets
    default_model: str = "recorded"
    vision: Mapping[str, bool] = field(default_factory=dict)
    # Their tools are known only by connecting to a server, so a case brings those that it needs.
    listed: Mapping[str, ListedToolset] = field(default_factory=dict)


class Played:
    """One thread. No attempt begins until `start_attempt`, so a case decides what comes before it."""

    def __init__(self, case: Case, world: World, thread: Thread) -> None:
        self.case, self.world, self.thread = case, world, thread
        self.state = State()
        self.log: list[e.Entry] = []
        self.children: dict[str, Played] = {}
        # What the platform has done, until a step of the case accounts for it.
        self.observations: list[Json] = []
        # Every call that it has made, as it last stood.
        self.calls: dict[str, OpenCall] = {}
        # For a child: its parent's states that it has yet to read.
        self.unread: list[ParentSeen] = []
        # The effect keys of its writes, where it is a child.
        self.claims: set[str] = set()

    @classmethod
    def root(cls, case: Case, project: Project) -> "Played":
        # The project's own tools come first, so that a change to one is what the case meets.
        names = {spec.name for specs in project.toolsets.values() for spec in specs}
        others = {
            name: tuple(it for it in specs if it.name not in names) for name, specs in case.tools.items()
        }
        for name in others.keys() & project.listed.keys():
            others[name] = tuple(filter(None, map(project.listed[name].as_configured, others[name])))
        world = World(
            now=case.time.timestamp() if case.time else time.time(),
            seed="",
            user_id=USER,
            agents={agent.version: agent for agent in project.agents.values()},
            deployed=project.agents,
            toolsets=others | dict(project.toolsets),
            default_model=project.default_model,
            vision=project.vision,
            takes_attempts=False,
            # No runner is too late by the clock. A case says so where one was.
            in_outage_grace=True,
        )
        return cls(case, world, Thread(user_id=USER, id="case"))

    @property
    def agent(self) -> Agent:
        return self.world.agents[self.state.current.agent_version]

    @property
    def family(self) -> Iterator["Played"]:
        yield self
        for child in self.children.values():
            yield from child.family

    @property
    def files(self) -> dict[str, FileRef]:
        return {id_: _reference(id_, file) for id_, file in self.case.files.items()}

    def change(self, **world: Any) -> None:
        self.world = replace(self.world, **world)

    def take(self, happened: Input, **world: Any) -> Sequence[e.Entry]:
        draft = decide(
            self.state, happened, replace(self.world, seed=f"{self.thread.id} {self.state.head}", **world)
        )
        self.state = draft.state
        self.log += draft.entries
        self.claims |= claims_of(draft)
        for before, entry, after in draft.steps():
            self.observations += filter(None, [observed(before, entry)])
            self.calls |= {
                it.id: it
                for it in (*(after.turn.calls if after.turn else ()), *(it.call for it in after.pending))
            }
            if isinstance(entry, t.ChildStarted):
                thread = self.thread.child(0, entry.child.id)
                self.children[entry.child.id] = Played(self.case, self.world, thread)
            if isinstance(entry, t.ChildStarted | t.ChildAnswered):
                self.children[entry.child.id].unread.append(ParentSeen(self.thread, entry.child.id, after))
        return draft.entries

    def tell(self, call_id: str) -> bool:
        return bool(self.children[call_id].take(ParentSeen(self.thread, call_id, self.state)))

    def hear(self, call_id: str) -> bool:
        child = self.children[call_id]
        return bool(self.take(ChildSeen(call_id, child.state, in_order(child.log))))

    def start_attempt(self) -> bool:
        """False if the thread does not want a model now."""
        turn = self.state.turn
        if turn and not turn.attempt:
            # The pause before another try is cut short, and the clock stays as the case has it.
            self.state = self.state.model_copy(
                update={
                    "turn": turn.model_copy(update={"retry": turn.retry.model_copy(update={"not_before": 0})})
                }
            )
            self.take(_NOTHING, takes_attempts=True)
        return bool(self.state.turn and self.state.turn.attempt)

    def fork(self, forked: e.Forked) -> None:
        copied = forked.model_copy(update={"seq": self.state.head + 1, "at": self.world.now})
        self.log = [*taken_by_fork(self.log, forked.turn), copied]
        self.state = fold(self.log)

    def expire(self) -> None:
        self.take(Tick())

    def prompt(self, model_takes: int | None = None) -> Prompt:
        state, toolsets = self.state, self.world.toolsets
        notes = (
            {f"note_{n}": text for n, text in enumerate(self.case.notes)}
            if has_notes(self.agent, toolsets)
            else {}
        )
        for first in (state.window.first_turn, oldest_turn_to_restore(state.window)):
            entries = in_order([it for it in self.log if first <= it.turn <= state.current.number])
            summary = in_turn(self.log, state.summarised)
            prompt = build_prompt(state, by_turn(entries), self.agent, toolsets, model_takes, summary, notes)
            if not prompt.wants_older_turns:
                break
        return prompt


def in_order(entries: Sequence[e.Entry]) -> list[e.Entry]:
    return sorted(entries, key=lambda entry: (entry.turn, entry.seq))


def shown(tool: str, arguments: str | Json) -> str:
    given = json.loads(arguments) if isinstance(arguments, str) else arguments
    listed = ", ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in given.items())
    return f"{tool}({listed if len(listed) <= 300 else listed[:300] + '…'})"


def _reference(id_: str, file: File) -> FileRef:
    document = None
    if file.pages is not None:
        document = Document(
            pages=len(file.pages), text_bytes=len("".join(file.pages).encode()), scans=file.scans
        )
    return FileRef(
        id=id_,
        name=file.name,
        mime_type=file.type,
        size=file.bytes,
        sha256=id_,
        bucket="case",
        path=id_,
        width=file.width or (1024 if file.pictures and not document else None),
        height=file.height or (1024 if file.pictures and not document else None),
        document=document,
    )
