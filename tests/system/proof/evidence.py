"""What the database holds once everything has settled. `query` runs SQL on it, and gives its rows."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from sureloop.protocol.values import Thread
from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from sureloop_platform.thread.state import State

# A trigger fills it with each entry that is erased, so that deleting a thread hides nothing from the checker.
ARCHIVE = "CREATE TABLE archive (thread TEXT, seq INTEGER, body TEXT, PRIMARY KEY (thread, seq))"
KEEP = "INSERT INTO archive VALUES (OLD.thread, OLD.seq, OLD.body) ON CONFLICT DO NOTHING"
# Another notes when each entry was stored, which may be long after it was decided.
COMMITS = "CREATE TABLE commits (thread TEXT, seq INTEGER, at FLOAT, PRIMARY KEY (thread, seq))"
NOTE_COMMIT = "INSERT INTO commits VALUES (NEW.thread, NEW.seq, {now}) ON CONFLICT DO NOTHING"
# A third notes each time that a schedule moves on, unless it is being resumed.
MOVES = "CREATE TABLE moves (message TEXT, due FLOAT, next FLOAT)"
ON_MOVE = (
    "AFTER UPDATE ON schedules FOR EACH ROW WHEN (OLD.due_at IS NOT NULL AND NEW.next_at != OLD.next_at)"
)
NOTE_MOVE = "INSERT INTO moves VALUES (OLD.message, OLD.next_at, NEW.next_at)"

REPEATING = "SELECT id, user_id, message FROM schedules WHERE cron IS NOT NULL AND due_at IS NOT NULL"
# All that would go on by itself.
UNFINISHED = """
SELECT 'thread', key FROM threads WHERE due_at IS NOT NULL
UNION ALL SELECT 'schedule', message FROM schedules WHERE due_at IS NOT NULL"""
UNDELIVERED = "SELECT kind, details FROM webhooks"


@dataclass
class Stored:
    thread: Thread
    # None once its user has been erased.
    state: State | None
    log: list
    # By `seq`.
    stored_at: dict = field(default_factory=dict)

    @cached_property
    def own(self):
        """Without what a fork copied."""
        forked = max((entry.seq for entry in self.log if isinstance(entry, e.Forked)), default=0)
        return [entry for entry in self.log if entry.seq > forked]

    def of(self, kind):
        return [entry for entry in self.own if isinstance(entry, kind)]

    @cached_property
    def is_deleted(self):
        return bool(self.of(e.DeletionAsked))

    @cached_property
    def is_closed(self):
        """Deleted, or a child that its parent has stopped."""
        return self.is_deleted or bool(self.of(t.Dismissed))


def children_of(thread, log):
    """Each `ChildStarted`, with its child's name."""
    epoch = 0
    for entry in log:
        if isinstance(entry, e.ThreadDeleted):
            epoch = entry.seq
        elif isinstance(entry, t.ChildStarted):
            yield entry, thread.child(epoch, entry.child.id)


def threads_in(query, known=()):
    """By key. The `known` threads are read even if their user has been erased."""
    threads, states, bodies = {thread.key: thread for thread in known}, {}, defaultdict(dict)
    for key, user_id, id_, state in query(
        "SELECT key, user_id, thread_id, state FROM threads WHERE user_id != ''"
    ):
        threads.setdefault(key, Thread(user_id=user_id, id=id_))
        states[key] = State.model_validate_json(state)
    for table in ("entries", "archive"):
        for key, seq, body in query(f"SELECT thread, seq, body FROM {table}"):
            bodies[key][seq] = body
    logs = {key: [e.ENTRY.validate_json(log[seq]) for seq in sorted(log)] for key, log in bodies.items()}
    for key in logs.keys() - threads.keys():
        # A firing's own thread is named after its run.
        named = (Thread(user_id=thread.user_id, id=logs[key][0].run_id) for thread in known)
        threads |= {thread.key: thread for thread in named if thread.key == key}
    unread = list(threads.values())
    while unread:
        for _, child in children_of(parent := unread.pop(), logs.get(parent.key, ())):
            threads[child.key] = child
            unread.append(child)
    stored_at = defaultdict(dict)
    for key, seq, at in query("SELECT thread, seq, at FROM commits"):
        stored_at[key][seq] = at
    return {key: Stored(threads[key], states.get(key), log, stored_at[key]) for key, log in logs.items()}
