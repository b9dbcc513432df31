import hashlib
from collections.abc import Iterator

from sureloop.protocol.record import replace
from sureloop_agent_loop.core.inputs import World
from sureloop_platform.agents.spec import Agent, Stage
from sureloop_platform.thread.entries import Entry
from sureloop_platform.thread.fold import apply
from sureloop_platform.thread.state import State, Turn
from sureloop_platform.thread.values import Budget


class Draft:
    """One decision in the making. Each entry is folded in as it is added, so the next rule sees it."""

    def __init__(self, state: State, world: World) -> None:
        self.state = state
        self.world = world
        self.entries: list[Entry] = []
        # The state just before each entry.
        self.states: list[State] = []
        self._ids = 0

    @property
    def turn(self) -> Turn:
        return self.state.current

    @property
    def agent(self) -> Agent:
        return self.world.agents[self.turn.agent_version]

    @property
    def stage(self) -> Stage:
        return self.agent.plan[self.turn.stage]

    @property
    def budget(self) -> Budget:
        """The agent's limits. A child has no more than its parent gave it."""
        own = self.agent.limits
        given = self.state.parent.budget if self.state.parent else own
        return Budget(tokens=min(own.tokens, given.tokens), tool_calls=min(own.tool_calls, given.tool_calls))

    def add(self, entry: Entry, *, turn: int | None = None, run_id: str | None = None) -> None:
        """Unless told otherwise, an entry belongs to the current turn and its latest run."""
        turn = self.turn.number if turn is None else turn
        run_id = self.turn.run_id if run_id is None else run_id
        self.entries.append(
            replace(entry, seq=self.state.head + 1, at=self.world.now, turn=turn, run_id=run_id)
        )
        self.states.append(self.state)
        self.state = apply(self.state, self.entries[-1])

    def steps(self) -> Iterator[tuple[State, Entry, State]]:
        """Each entry, between the states before and after it."""
        return zip(self.states, self.entries, [*self.states[1:], self.state], strict=False)

    def new_secret(self) -> str | None:
        """For a call's callback, where one could reach us."""
        return self.new_id("key") if self.world.public_url else None

    def new_id(self, prefix: str) -> str:
        self._ids += 1
        return f"{prefix}_{hashlib.sha256(f'{self.world.seed}:{self._ids}'.encode()).hexdigest()[:24]}"
