"""`sureloop dead-letters`."""

import base64
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

from pydantic import ValidationError

from sureloop.bus.kafka import KafkaBus
from sureloop.protocol.events import EventAbandoned
from sureloop.protocol.topics import DEAD_LETTERS
from sureloop.runtime.errors import SetupError
from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import say
from sureloop_cli.ops.on_call.records import Records
from sureloop_platform.db.tables import threads
from sureloop_platform.locales import iso_time
from sureloop_platform.settings import Settings


async def print_letters(settings: Settings) -> None:
    async with _letters(settings) as (_, letters):
        for letter in letters.values():
            say(f"{letter.id}  {iso_time(letter.at)}  {letter.topic}  {letter.reason}")
        if not letters:
            print("There are no dead letters.")


async def replay_letters(records: Records, settings: Settings, ids: Sequence[str] | None) -> None:
    async with _letters(settings) as (bus, letters):
        if unknown := [id_ for id_ in ids or () if id_ not in letters]:
            raise SetupError(f"There is no dead letter {unknown[0]}. Nothing was replayed.")
        for letter in (letters[id_] for id_ in ids or letters):
            if letter.truncated:
                print(f"Skipped {letter.id}: it was too large to keep whole.")
            else:
                found = [it.thread async for it in records.threads(threads.c.key == letter.key)]
                async with audited(records, "dead-letters.replay", next(iter(found), None), letter=letter.id):
                    await bus.send(letter.topic, letter.key, base64.b64decode(letter.body_base64))
                print(f"Replayed {letter.id} to {letter.topic}.")


@asynccontextmanager
async def _letters(settings: Settings) -> AsyncIterator[tuple[KafkaBus, dict[str, EventAbandoned]]]:
    if not settings.kafka_servers:
        raise SetupError("Set SURELOOP_KAFKA_SERVERS. In one process, dead letters go to the log.")
    bus = KafkaBus.from_settings(settings)
    await bus.start()
    try:
        letters = {}
        for body in await bus.read_all(DEAD_LETTERS):
            with suppress(ValidationError):
                letter = DEAD_LETTERS.events.validate_json(body)
                letters[letter.id] = letter
        yield bus, letters
    finally:
        await bus.close()
