"""A seeded schedule of faults, and how each is dealt and healed."""

import random
import subprocess
import time
from dataclasses import dataclass

from tests.harness.waiting import until

_SERVICES = ("gateway", "agent-loop", "tool-runner")
KINDS = (
    *((action, service) for service in _SERVICES for action in ("SIGKILL", "SIGSTOP", "SIGTERM")),
    *(("restart", server) for server in ("kafka", "postgres", "redis")),
)
# Past a default lease, and past the time after which Kafka drops a silent consumer.
_PAUSE_SECONDS = (7, 10)
_DOWN_SECONDS = (0.5, 8)


@dataclass
class Fault:
    action: str
    target: str
    # Which of two replicas; for a server, 0 crashes it and 1 shuts it down.
    side: int
    seconds: float
    # Known once it has been dealt.
    at: float = 0
    victim: str = ""
    pid: int = 0

    def __str__(self):
        manner = ("a crash", "a clean stop")[self.side]
        what = f"{self.target} after {manner}" if self.action == "restart" else f"{self.target}-{self.side}"
        return f"{self.action} {what}, out for {self.seconds:.1f} s"


def schedule(seed, count):
    """Every kind comes once before any comes again."""
    chance = random.Random(f"{seed} faults")
    kinds = []
    while len(kinds) < count:
        kinds += chance.sample(KINDS, len(KINDS))
    first_side = chance.randrange(2)
    return [
        Fault(
            action,
            target,
            side=(first_side + KINDS.index((action, target)) + number // len(KINDS)) % 2,
            seconds=chance.uniform(*(_PAUSE_SECONDS if action == "SIGSTOP" else _DOWN_SECONDS)),
        )
        for number, (action, target) in enumerate(kinds[:count])
    ]


def deal(rig, fault):
    """Returns once its victim is ready again."""
    try:
        if fault.action == "restart":
            _restart(rig, fault, rig.servers[fault.target])
        else:
            _signal(rig, fault, rig.replicas(fault.target)[fault.side])
    except AssertionError as error:
        rig.complaints.append(("services that failed", f"{fault}: {error}"))


def _restart(rig, fault, server):
    fault.at = time.time()
    (server.kill, server.stop)[fault.side]()
    if not rig.closing.wait(fault.seconds):
        server.start()


def _signal(rig, fault, service):
    assert service.running, f"{service.name} had exited by itself"
    fault.at, fault.victim, fault.pid = time.time(), service.name, service.process.pid
    if fault.action == "SIGKILL":
        service.kill()
    elif fault.action == "SIGSTOP":
        service.pause()
    else:
        _terminate(rig, service)
    if rig.closing.wait(fault.at + fault.seconds - time.time()):
        return
    if fault.action == "SIGSTOP":
        service.resume()
    service.spawn()
    until(lambda: rig.closing.wait(0.2) or service.is_ready(), 120, f"{service.name} to be ready")


def _terminate(rig, service):
    try:
        if code := service.stop():
            rig.complaints.append(("services that failed", f"{service.name} drained, and exited with {code}"))
    except subprocess.TimeoutExpired as hung:
        rig.complaints.append(("services that failed", f"{service.name} drained for over {hung.timeout} s"))
        service.kill()
