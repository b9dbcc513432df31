"""How often `search_history` finds the right turn: `python -m benchmarks.recall`."""

import asyncio
import tempfile
from pathlib import Path

import yaml

from sureloop.database.engine import Database
from sureloop.protocol.record import replace
from sureloop.protocol.values import Caller, Thread
from sureloop_agent_loop.effects.history_search import find
from sureloop_platform.db.migrate import upgrade_platform
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.thread.store import ThreadLog
from sureloop_platform.thread.values import Usage


def _turn(number: int, said: str, answer: str) -> list[e.Entry]:
    entries: list[e.Entry] = [
        e.RunAccepted(purpose="ask", agent="", agent_version="", caller=Caller()),
        e.UserSaid(message_id=f"u{number}", text=said),
        e.TurnBegan(seconds=1),
        e.ModelReplied(message_id=f"a{number}", text=answer, usage=Usage(model="")),
        e.TurnEnded(status="completed"),
    ]
    first = (number - 1) * len(entries) + 1
    return [replace(it, seq=seq, turn=number, run_id=f"r{number}") for seq, it in enumerate(entries, first)]


async def measure(database: Database, conversations: list[list[list[str]]]) -> None:
    await upgrade_platform(database)
    log, questions = ThreadLog(database), {}
    for index, turns in enumerate(conversations):
        entries = [it for n, (said, answer, _) in enumerate(turns, 1) for it in _turn(n, said, answer)]
        await log.append(Thread(user_id="ada", id=str(index)), entries, fold(entries), None)
        questions |= {asked: (str(index), n) for n, (*_, asked) in enumerate(turns, 1) if asked}
    first = among = 0
    for question, right in questions.items():
        found = [(it.thread_id, it.turn) for it in await find(database, log, "ada", question)]
        first, among = first + (found[:1] == [right]), among + (right in found)
        if right not in found:
            print(f"Missed: {question}")
    print(f"Of {len(questions)} questions, the right turn came first for {first}, and was found for {among}.")


async def main(conversations: list[list[list[str]]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        async with Database(f"sqlite:///{folder}/recall.db") as database:
            await measure(database, conversations)


if __name__ == "__main__":
    asyncio.run(main(yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())))
