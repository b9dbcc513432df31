"""Two each of gateway, agent-loop and runner, with a scripted model and a record of what was witnessed."""

import json
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from sureloop.testing import ScriptedModel
from sureloop_cli.servers import Kafka, Postgres, Redis, ServerUnavailable
from tests.harness import ROOT, webhooks
from tests.harness.needs import unobtainable
from tests.harness.sites import SURELOOP, TENANTS, Cluster
from tests.harness.waiting import until
from tests.system.proof import office
from tests.system.proof.causes import Causes
from tests.system.proof.chaos import keepers, script
from tests.system.proof.chaos.audit import keep_what_is_erased
from tests.system.proof.chaos.network import Network
from tests.system.proof.chaos.servers import replicated_servers
from tests.system.proof.checker import Witnessed

PROJECT = Path(__file__).parent / "project"
# Apart, since only a storm has its secret and its topic.
_TRIGGERED = PROJECT.with_name("triggered")
_MAX_USERS = 200
_SHARE_OF_WEBHOOKS_REFUSED = 0.05


@contextmanager
def own_servers():
    """By name. They will be killed, so they cannot be the ones that other tests share."""
    with Postgres() as postgres, Redis() as redis, Kafka() as kafka:
        yield {"kafka": kafka, "postgres": postgres, "redis": redis}


def servers_for_tests():
    """The body of a fixture."""
    try:
        with own_servers() as servers:
            yield servers
    except ServerUnavailable as error:
        unobtainable("Kafka, PostgreSQL and Redis", error)


@dataclass
class Rig:
    site: Cluster
    servers: dict
    model: ScriptedModel
    background: ThreadPoolExecutor
    network: Network | None = None
    # Once set, users give up and nothing is started again.
    closing: threading.Event = field(default_factory=threading.Event)
    witnessed: Witnessed = field(default_factory=Witnessed)
    clients: list = field(default_factory=list)
    # The futures of what users and probes have set out to do.
    errands: list = field(default_factory=list)
    # What the checker cannot know of: (kind of violation, what happened).
    complaints: list = field(default_factory=list)

    def replicas(self, kind):
        return [service for service in self.site.services if service.name.startswith(kind)]

    def starts(self, user=None):
        """Each start of a tool, as the tool itself noted it."""
        path = self.site.probe_folder / "starts.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [start for start in map(json.loads, lines) if user in (None, start["user"])]

    def skew_file(self, service):
        return self.site.folder / f"{service.name}.skew"

    def runner_of(self, start):
        return next(runner for runner in self.site.runners if runner.process.pid == start["pid"])

    def worker_of(self, request):
        return next(loop for loop in self.site.loops if loop.name == request.model)


@contextmanager
def open_networked_rig(folder, env=None):
    """With storage, on replicated servers, and with every connection and clock open to faults."""
    with Network() as network, replicated_servers(network) as servers, webhooks.Receiver() as receiver:
        receiver.answer = lambda _: (500 if random.random() < _SHARE_OF_WEBHOOKS_REFUSED else 204, {})
        servers["kafka"].create_topic(keepers.TOPIC)
        env = receiver.env | {"SHOP_SECRET": webhooks.SECRET} | (env or {})
        with open_rig(folder, servers, env, network=network) as rig:
            rig.witnessed.causes = Causes(webhooks=receiver.taken)
            # A new group starts at the topic's end.
            until(lambda: all("Reading the topic" in loop.log.read_text() for loop in rig.site.loops))
            yield rig


@contextmanager
def open_rig(folder, servers, env=None, breakages=None, network=None):
    """`breakages` names, by kind of service, a deliberate bug to start it with."""
    with ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        stack.callback(model.reset)  # Its rejections are for the audit to report.
        witnessed = Witnessed(people={person.id: person for person in office.STAFF})
        model.respond = partial(script.respond, witnessed=witnessed)
        # An empty setting means the product's default, in place of the harness's patient one.
        env = model.env | TENANTS | {"SURELOOP_ACCEPT_SECONDS": "", "PYTHONPATH": str(ROOT)} | (env or {})
        projects = (PROJECT, _TRIGGERED) if network else (PROJECT,)
        site = Cluster(folder, env, **servers, projects=projects, runners=2)
        if network:
            site.env["SURELOOP_STORAGE_URL"] = (
                f"http://127.0.0.1:{network.open('storage', site.storage.port)}"
            )
        for runner in site.runners:
            runner.env = runner.env | {"RUNNER_NAME": runner.name}
        for loop in site.loops:
            # So that the log and the model both show which worker made an attempt.
            loop.env = loop.env | {"SURELOOP_MODEL": f"openai/{loop.name}"}
        rig = Rig(site, servers, model, ThreadPoolExecutor(_MAX_USERS), network, witnessed=witnessed)
        for service in site.services if network else ():
            _launch_with(service, "skewed", str(rig.skew_file(service)))
        for kind, breakage in (breakages or {}).items():
            for service in rig.replicas(kind):
                _launch_with(service, "broken", breakage)
        # Unwound from the bottom. The first kill frees whoever waits on a service, and the second
        # ends any that a fault was just starting.
        stack.callback(site.kill)
        stack.callback(rig.background.shutdown, cancel_futures=True)
        stack.callback(site.kill)
        stack.callback(rig.closing.set)
        site.start()
        keep_what_is_erased(rig)
        yield rig


def _launch_with(service, module, argument):
    service.command[: len(SURELOOP)] = [sys.executable, "-m", f"{__package__}.{module}", argument]
