import asyncio
import inspect
import os
import signal
import uuid
from contextlib import contextmanager

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from sureloop.protocol.events import CancelRun, ToolsAnnounced
from sureloop.protocol.values import Thread, ToolSpec
from sureloop.runtime.errors import Outage

# Only there to turn a hang into a failure.
PATIENCE = 60


async def until(condition):
    """Return the first true value of a plain or async condition."""
    async with asyncio.timeout(PATIENCE):
        while True:
            value = condition()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.01)


async def is_down(check):
    try:
        await check()
    except Outage:
        return True
    return False


@contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def unique():
    return uuid.uuid4().hex


def event(name):
    return CancelRun(thread=Thread(user_id="ann", id="t"), run_id=name)


def manifest(*tools, started_at=0, at=0):
    specs = tuple(ToolSpec(name=name, parameters={"type": "object"}) for name in tools)
    return ToolsAnnounced(tools=specs, started_at=started_at, at=at)


class Inbox:
    """A handler that notes what it was given. An event with a gate waits for it."""

    def __init__(self, *gated):
        self.gates = {name: asyncio.Event() for name in gated}
        self.began = []
        self.done = []

    async def __call__(self, received):
        self.began.append(received.run_id)
        if gate := self.gates.get(received.run_id):
            await gate.wait()
        self.done.append(received.run_id)


async def create_topic(servers, name):
    admin = AIOKafkaAdminClient(bootstrap_servers=servers)
    await admin.start()
    await admin.create_topics([NewTopic(name, 1, 1)])
    await admin.close()


async def produce(servers, topic, *values, **options):
    """As another system would."""
    producer = AIOKafkaProducer(bootstrap_servers=servers, **options)
    # `async with` would not stop one that failed to start.
    try:
        await producer.start()
        for value in values:
            await producer.send_and_wait(topic, value.encode())
    finally:
        await producer.stop()
