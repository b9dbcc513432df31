"""Caps on what one replica does at once. An uploaded file counts as a session too."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from sureloop_platform import metrics
from sureloop_platform.http.problems import Problem

# A file is held in memory twice, as sent and as PCM, which a live session is not.
MAX_FILES = 16


class SessionLimit:
    def __init__(self, total: int, per_user: int) -> None:
        self._total = total
        self._per_user = per_user
        self._taken: Counter[str] = Counter()
        self._files = 0
        for kind in ("live", "file", "message"):
            metrics.SPEECH_SESSIONS.labels(kind)
        for code in ("too_many_sessions", "speech_busy"):
            metrics.SPEECH_REFUSALS.labels(code)

    @contextmanager
    def take(self, user: str, *, file: bool = False) -> Iterator[None]:
        if self._taken[user] >= self._per_user:
            metrics.SPEECH_REFUSALS.labels("too_many_sessions").inc()
            raise Problem(
                429,
                "too_many_sessions",
                f"You have too many speech sessions open: the limit is {self._per_user}. End one first.",
            )
        if self._taken.total() >= self._total or (file and self._files >= MAX_FILES):
            metrics.SPEECH_REFUSALS.labels("speech_busy").inc()
            raise Problem(503, "speech_busy", "Speech recognition is busy. Try again shortly.")
        self._taken[user] += 1
        self._files += file
        try:
            with metrics.SPEECH_SESSIONS.labels("file" if file else "live").track_inprogress():
                yield
        finally:
            self._taken -= Counter([user])
            self._files -= file
