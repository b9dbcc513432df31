"""The simulated bucket, and what must be in it once everything has settled."""

from sqlalchemy import select

from sureloop.storage import FileRefused
from sureloop_platform.db import tables
from sureloop_platform.thread.entries import CallFinished, CallSent, ResultCameLate, UserSaid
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


async def wrong_files_in(log, user_id, storage):
    for entry in log:
        if isinstance(entry, UserSaid):
            label, files = entry.message_id, entry.files
        elif isinstance(entry, CallFinished | ResultCameLate):
            label, files = entry.call_id, filter(None, (entry.outcome.stored, *entry.outcome.files))
        else:
            continue
        for file in files:
            try:
                if await storage.read(file, user_id=user_id) != text_for(user_id, label).encode():
                    yield f"{file.id} of {label} is not what was stored"
            except FileRefused as refusal:
                yield f"{file.id} of {label} cannot be read: {refusal}"


def leftovers_in(bucket, store, threads, deleted):
    """`deleted` holds the keys of the `threads` that were. A fork keeps its own copies of their files."""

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
    with store.engine.connect() as connection:
        kept = set(connection.scalars(select(tables.files.c.path)))
    for path, data in bucket.objects.items():
        if data in gone:
            yield f"{path} outlived its thread"
        elif path not in kept:
            yield f"{path} belongs to no file"
