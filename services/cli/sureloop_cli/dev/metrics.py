"""A team's Prometheus metrics, which its imports and lifespans register again at each reload."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prometheus_client import REGISTRY
from prometheus_client.registry import Collector


class TeamMetrics:
    """A metric replaces the one of the same name from an earlier load, and counts from zero.

    Clearing them all instead would lose those of a library that a tools file imports, and that stays loaded.
    """

    def __init__(self) -> None:
        self._register = REGISTRY.register
        self._names: dict[Collector, set[str]] = {}
        self._earlier: dict[Collector, set[str]] = {}

    @contextmanager
    def tracking(self) -> Iterator[None]:
        # The registry has no hook, and a metric registers itself as it is made.
        vars(REGISTRY)["register"] = self._add
        try:
            yield
        finally:
            del vars(REGISTRY)["register"]

    def begin_again(self) -> None:
        """Only metrics from before this call may be replaced. Two new ones of one name are an error."""
        self._earlier = dict(self._names)

    def restore(self) -> None:
        """Undo what has been registered since `begin_again`, where it displaced something."""
        for collector, names in self._earlier.items():
            if collector not in self._names:
                self._displace(names, self._names)
                self._register(collector)
                self._names[collector] = names
        self.begin_again()

    def _add(self, collector: Collector) -> None:
        describe = getattr(collector, "describe", collector.collect)
        names = {family.name for family in describe()}
        self._displace(names, self._earlier)
        self._register(collector)
        self._names[collector] = names

    def _displace(self, names: set[str], among: dict[Collector, set[str]]) -> None:
        for collector in [other for other, taken in among.items() if taken & names]:
            # It may be gone already, or its team may have unregistered it.
            with suppress(KeyError):
                del self._names[collector]
                REGISTRY.unregister(collector)
