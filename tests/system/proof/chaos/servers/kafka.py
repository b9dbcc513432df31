"""Three Kafka brokers, each a controller too, with three replicas of each partition and two in sync."""

import asyncio
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.errors import KafkaError

from sureloop_cli.servers import Kafka, free_port
from sureloop_cli.servers._ports import HOST
from tests.harness.ports import produce
from tests.harness.waiting import until

_COUNT = 3
# The broker of other tests shortens these. How soon a cluster recovers depends on them.
_LEFT_AT_DEFAULTS = (
    "broker.session.timeout.ms",
    "broker.heartbeat.interval.ms",
    "group.initial.rebalance.delay.ms",
    "group.min.session.timeout.ms",
)


class _Broker(Kafka):
    """Services reach it through a proxy, and the other brokers directly."""

    def __init__(self, number, all_brokers, cluster_id, network):
        super().__init__()
        self.number, self._all, self._cluster_id = number, all_brokers, cluster_id
        self.public = f"{HOST}:{network.open('kafka', self.port)}"
        self.private = f"{HOST}:{free_port()}"
        self.controller = f"{HOST}:{self._controller_port}"

    def _settings(self):
        usual = {name: value for name, value in super()._settings().items() if name not in _LEFT_AT_DEFAULTS}
        return usual | {
            "node.id": self.number,
            "controller.quorum.voters": ",".join(f"{one.number}@{one.controller}" for one in self._all),
            "listeners": f"PUBLIC://{self.servers},PRIVATE://{self.private},CONTROLLER://{self.controller}",
            "advertised.listeners": f"PUBLIC://{self.public},PRIVATE://{self.private}",
            "listener.security.protocol.map": "PUBLIC:PLAINTEXT,PRIVATE:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "PRIVATE",
            "default.replication.factor": _COUNT,
            "offsets.topic.replication.factor": _COUNT,
            "min.insync.replicas": 2,
        }


class Brokers:
    def __init__(self, network):
        self._brokers, cluster_id = [], secrets.token_urlsafe(16)
        self._brokers += [_Broker(n, self._brokers, cluster_id, network) for n in range(1, _COUNT + 1)]
        self.servers = ",".join(broker.public for broker in self._brokers)

    def start(self):
        """Together, since none is ready without a quorum."""
        self._on_each(_Broker.start)
        until(self._is_in_sync, 120, "every replica of Kafka to be in sync")

    rejoin = start

    def stop(self):
        self._on_each(_Broker.stop)

    def kill(self):
        self._on_each(_Broker.kill)

    def close(self):
        self.kill()
        self._on_each(_Broker.close)

    def fail_over(self):
        """Kills the broker that leads the most partitions. Finding it takes a while, so this returns when."""
        [(leader, _)] = Counter(partition["leader"] for partition in until(self._partitions)).most_common(1)
        killed_at = time.time()
        self._brokers[leader - 1].kill()
        return killed_at

    def create_topic(self, name):
        async def create():
            admin = AIOKafkaAdminClient(bootstrap_servers=self._private)
            await admin.start()
            await admin.create_topics([NewTopic(name, 4, _COUNT)])
            await admin.close()

        asyncio.run(create())

    def produce(self, topic, value):
        """As another system would, until the brokers acknowledge it. So it may be written twice."""

        def is_written():
            with suppress(KafkaError, TimeoutError):
                asyncio.run(produce(self._private, topic, value, acks="all", request_timeout_ms=5000))
                return True
            time.sleep(0.5)
            return False

        until(is_written, 150, "Kafka to take a record")

    @property
    def _private(self):
        return [broker.private for broker in self._brokers]

    def _on_each(self, action):
        with ThreadPoolExecutor(_COUNT) as pool:
            list(pool.map(action, self._brokers))

    def _is_in_sync(self):
        partitions = self._partitions(pause=0.3)
        return partitions is not None and all(len(partition["isr"]) == _COUNT for partition in partitions)

    def _partitions(self, pause=0):
        async def describe():
            await asyncio.sleep(pause)
            admin = AIOKafkaAdminClient(bootstrap_servers=self._private)
            try:
                with suppress(KafkaError, TimeoutError):
                    async with asyncio.timeout(5):
                        await admin.start()
                        return [one for topic in await admin.describe_topics() for one in topic["partitions"]]
            finally:
                await admin.close()

        return asyncio.run(describe())
