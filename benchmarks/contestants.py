"""Who is compared, and how each is started."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchmarks import ours, rivals
from benchmarks.conversation import Dialect
from benchmarks.load import Endpoint
from benchmarks.rig import Program, Rig

LABELS = {
    "embedded": "Sureloop, embedded",
    "cluster": "Sureloop, cluster",
    "langgraph": "LangGraph + PostgreSQL",
    "agno": "Agno AgentOS + PostgreSQL",
    "pydantic-ai": "Pydantic AI, no storage",
    "relay": "A bare relay, no storage",
    "openai": "Cluster, OpenAI's format",
    "anthropic": "Cluster, Anthropic's format",
    "gemini": "Cluster, Gemini's format",
    "litellm": "Cluster, OpenAI's through litellm",
}
SERVERS = ("embedded", "cluster", *rivals.PEERS, "relay")
# A model's name, the path of its provider's base address, and the adapter.
FORMATS = {
    "openai": ("openai/gpt-5.4-mini", "/v1", "auto"),
    "anthropic": ("anthropic/claude-sonnet-5", "", "auto"),
    "gemini": ("gemini/gemini-flash-latest", "/v1beta", "auto"),
    "litellm": ("openai/gpt-5.4-mini", "/v1", "litellm"),
}
DIALECTS = {
    "langgraph": Dialect(payload={"decisions": [{"type": "approve"}]}),
    "agno": Dialect(payload={"accepted": True}, has_interrupts=False, repeats_text=True),
    "pydantic-ai": Dialect(sends_history=True),
    "relay": Dialect(sends_history=True),
}


@dataclass(frozen=True)
class Contestant:
    adder: Endpoint
    programs: dict[str, Program]
    servers: dict[str, int] = field(default_factory=dict)
    dialect: Dialect = field(default_factory=Dialect)
    # From launch to health, for a contestant of one process.
    ready_seconds: float | None = None

    @property
    def clerk(self) -> Endpoint:
        return replace(self.adder, path=self.adder.path.replace("adder", "clerk"))

    @property
    def own(self) -> dict[str, int]:
        return {name: program.pid for name, program in self.programs.items()}

    def stop(self) -> None:
        for program in self.programs.values():
            program.stop()


def chosen(among: Sequence[str], only: Sequence[str] | None) -> list[str]:
    return [name for name in among if name in (only or among)]


def in_turns(names: Sequence[str], rounds: int) -> Iterator[str]:
    """Each name once in each round, with a different one first."""
    for number in range(rounds):
        print(f"Round {number + 1} of {rounds}", file=sys.stderr)
        first = number % len(names)
        yield from (*names[first:], *names[:first])


def install(names: Sequence[str]) -> dict[str, str]:
    """Returns the versions of the peers among them."""
    return {name: rivals.install(name) for name in names if name in rivals.PEERS}


def start(rig: Rig, name: str) -> Contestant:
    if name == "cluster" or name in FORMATS:
        cluster = ours.Cluster(rig, name, **_model_settings(rig, name))
        return Contestant(cluster.endpoint, cluster.programs, cluster.servers)
    if name == "embedded":
        dev = ours.start_dev(rig)
        return Contestant(ours.endpoint(dev.port), {"dev": dev}, ready_seconds=dev.wait_until_ready())
    program = rig.start_relay() if name == "relay" else rivals.start(rig, name)
    servers = rig.pids("postgres") if name in rivals.WITH_POSTGRES else {}
    adder = Endpoint(program.port, "/adder/agui")
    return Contestant(adder, {name: program}, servers, DIALECTS[name], program.wait_until_ready())


def _model_settings(rig: Rig, name: str) -> dict[str, str]:
    if name not in FORMATS:
        return {}
    model, path, adapter = FORMATS[name]
    url = f"http://127.0.0.1:{rig.model.port}{path}"
    return {"SURELOOP_MODEL": model, "SURELOOP_MODEL_BASE_URL": url, "SURELOOP_MODEL_ADAPTER": adapter}
