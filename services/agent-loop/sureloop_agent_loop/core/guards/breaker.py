"""Circuit breakers. They span threads, so each worker keeps its own and tells them the time."""

from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field

_REMEMBERED = 10_000


@dataclass
class _Circuit:
    succeeded_at: float = 0
    faults: int = 0
    witnesses: set[str] = field(default_factory=set)
    open_until: float = 0


class Breaker:
    """Opens after `faults` in a row, seen by `witnesses` different users. Each rest ends with one probe."""

    def __init__(self, faults: int, rest_seconds: float, witnesses: int = 1) -> None:
        self._faults = faults
        self._rest_seconds = rest_seconds
        self._witnesses = witnesses
        self._circuits: OrderedDict[Hashable, _Circuit] = OrderedDict()

    def rest_left(self, key: Hashable, now: float) -> float:
        circuit = self._circuits.get(key)
        return max(0, circuit.open_until - now) if circuit else 0

    def open_count(self, now: float) -> int:
        return sum(circuit.open_until > now for circuit in self._circuits.values())

    def tried(self, key: Hashable, now: float) -> None:
        if (circuit := self._circuits.get(key)) and circuit.open_until:
            circuit.open_until = now + self._rest_seconds

    def succeeded(self, key: Hashable, now: float) -> None:
        self._keep(key, _Circuit(succeeded_at=now))

    def faulted(self, key: Hashable, user_id: str, started_at: float, now: float) -> None:
        circuit = self._circuits.get(key) or _Circuit()
        # Timeouts arrive in bunches. They prove nothing if another call got through meanwhile.
        if circuit.succeeded_at > started_at:
            return
        circuit.faults += 1
        if len(circuit.witnesses) < self._witnesses:
            circuit.witnesses.add(user_id)
        if circuit.faults >= self._faults and len(circuit.witnesses) >= self._witnesses:
            circuit.open_until = now + self._rest_seconds
        self._keep(key, circuit)

    def _keep(self, key: Hashable, circuit: _Circuit) -> None:
        self._circuits[key] = circuit
        self._circuits.move_to_end(key)
        if len(self._circuits) > _REMEMBERED:
            self._circuits.popitem(last=False)


class ToolBreakers:
    """One user's arguments may be all that crashes a tool, so alone they open it only for themselves."""

    def __init__(self, rest_seconds: float = 15) -> None:
        self._own = Breaker(faults=5, rest_seconds=rest_seconds)
        self._shared = Breaker(faults=5, rest_seconds=rest_seconds, witnesses=3)

    def is_open(self, toolset: str, tool: str, user_id: str, now: float) -> bool:
        return any(breaker.rest_left(key, now) for breaker, key in self._both(toolset, tool, user_id))

    def open_counts(self, now: float) -> dict[str, int]:
        return {"tool": self._shared.open_count(now), "tool_for_one_user": self._own.open_count(now)}

    def tried(self, toolset: str, tool: str, user_id: str, now: float) -> None:
        for breaker, key in self._both(toolset, tool, user_id):
            breaker.tried(key, now)

    def ended(
        self, toolset: str, tool: str, user_id: str, *, fault: bool, sent_at: float, now: float
    ) -> None:
        for breaker, key in self._both(toolset, tool, user_id):
            if fault:
                breaker.faulted(key, user_id, sent_at, now)
            else:
                breaker.succeeded(key, now)

    def _both(self, toolset: str, tool: str, user_id: str) -> list[tuple[Breaker, Hashable]]:
        return [(self._own, (toolset, tool, user_id)), (self._shared, (toolset, tool))]
