"""Making SQLite's files forget what was deleted from its tables."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, closing
from typing import Any

from sureloop.runtime.errors import Outage

logger = logging.getLogger(__name__)


class Scrubber:
    def __init__(
        self, connect: Callable[[], sqlite3.Connection], turn: AbstractAsyncContextManager[Any]
    ) -> None:
        self._connect = connect
        self._turn = turn
        self._asked = 0
        self._served = 0

    async def scrub(self) -> None:
        """It takes as long as the file is large, so callers that wait at the same time share one."""
        self._asked = ticket = self._asked + 1
        async with self._turn:
            if self._served < ticket:
                asked = self._asked
                await asyncio.to_thread(self._rewrite)
                self._served = asked

    def _rewrite(self) -> None:
        with closing(self._connect()) as connection:
            # First too: while a reader pins the log, each try would add a copy of the database to it.
            _empty_the_log(connection)
            try:
                # `secure_delete` misses the copies that rows left behind when they moved between pages.
                connection.execute("VACUUM")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_FULL":
                    raise
                # Deleting is how room is made, so it must not need any.
                logger.warning("The disk is too full to rewrite the database. The next deletion tries again.")
            _empty_the_log(connection)


def _empty_the_log(connection: sqlite3.Connection) -> None:
    [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    if is_busy:
        raise Outage("The database", "an open transaction keeps deleted rows in its write-ahead log")
