"""The simulated bucket, and what must be in it once everything has settled."""

from sqlalchemy import select

from sureloop.storage import FileRefused
from sureloop_platform.db import tables
from sureloop_platform.thread.entries import CallFinished, CallSent, CallSettled, ResultCameLate, UserSaid
from tests.system.proof.simulation.cast import text_for


class Bucket:
    bucket, signs_links = "simulated", False

    def __init__(self, faults):
        self._faults = faults
        self.objects = {}

    async def write(self, path, data, content_type=None, again=False):
        await self._faults.call(self, "before write")
        self.objects[path] = data
        await self._faults.call(self, "after write")

    async def read(self, path):
        await self._faults.call(self, "before read")
        return self.objects.get(path)

    async def delete(self, path):
        await self._faults.call(self, "before delete")
        self.objects.pop(path, None)
        await self._faults.call(self, "after delete")

    async def check(self):
        self._faults.require(self)

    async def close(self):
        """It outlives its clients."""


def _handed_up(entry, families):
    """The calls whose files a sub-agent's result may hold."""
    link = families.links.get(entry.call_id) if isinstance(entry, CallFinished | CallSettled) else None
    family = families.with_descendants(link.child) if link and entry.outcome.files else ()
    return [sent.call_id for stored in family for sent in stored.of(CallSent)]


async def wrong_files_in(stored, families, storage):
    user_id = stored.thread.user_id
    for entry in stored.log:
        if isinstance(entry, UserSaid):
            label, files = entry.message_id, entry.files
        elif isinstance(entry, CallFinished | ResultCameLate):
            label, files = entry.call_id, filter(None, (entry.outcome.stored, *entry.outcome.files))
        else:
            continue
        texts = [text_for(user_id, it).encode() for it in _handed_up(entry, families) or [label]]
        for file in files:
            try:
                if await storage.read(file, user_id=user_id) not in texts:
                    yield f"{file.id} of {label} is not what was stored"
            except FileRefused as refusal:
                yield f"{file.id} of {label} cannot be read: {refusal}"


def leftovers_in(bucket, store, families, deleted):
    """`deleted` holds the keys of the threads that were. A fork keeps its own copies of their files."""
    threads = families.threads

    def texts_in(keys):
        return {
            text_for(
                threads[key].thread.user_id, getattr(entry, "call_id", None) or entry.message_id
            ).encode()
            for key in keys
            for entry in threads[key].log
            if isinstance(entry, UserSaid | CallSent)
        }

    gone = texts_in(threads.keys() & deleted) - texts_in(threads.keys() - deleted)
    gone -= {
        text_for(threads[key].thread.user_id, label).encode()
        for key in threads.keys() - deleted
        for entry in threads[key].log
        for label in _handed_up(entry, families)
    }
    with store.engine.connect() as connection:
        kept = set(connection.scalars(select(tables.files.c.path)))
    for path, data in bucket.objects.items():
        if data in gone:
            yield f"{path} outlived its thread"
        elif path not in kept:
            yield f"{path} belongs to no file"
