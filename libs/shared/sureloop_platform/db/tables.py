"""The platform's tables, as queries see them. Only `migrations` creates or changes them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    column,
    false,
    table,
    text,
)

metadata = MetaData()

# Threads that wait for nothing. A turn's appends do not touch an index of these, except for its last.
AT_REST = text("due_at IS NULL AND NOT deleted")


def _partial_index(name: str, *columns: str, unique: bool) -> Index:
    rows = text(f"{columns[-1]} IS NOT NULL")
    return Index(name, *columns, unique=unique, postgresql_where=rows, sqlite_where=rows)


threads = Table(
    "threads",
    metadata,
    Column("key", Text, primary_key=True),
    # Both are empty in the tombstone of an erased user's thread.
    Column("user_id", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("head", Integer, nullable=False),
    # The fold of the entries up to `head`, so that no turn has to read the whole log. It is a cache.
    Column("state", Text, nullable=False),
    # While a model attempt runs, `due_at` is the end of its lease.
    Column("attempt_id", Text),
    Column("due_at", Double),
    Column("updated_at", Double, nullable=False),
    # Copies of what the state says, so that no query has to look inside it.
    Column("title", Text, nullable=False, server_default=""),
    Column("agent", Text, nullable=False, server_default=""),
    Column("status", Text, nullable=False, server_default="completed"),
    # Also set for a throwaway thread and a child, which no list shows.
    Column("deleted", Boolean, nullable=False, server_default=false()),
    Column("awaits_approval", Boolean, nullable=False, server_default=false()),
    Column("has_unknown_calls", Boolean, nullable=False, server_default=false()),
    Column("archived", Boolean, nullable=False, server_default=false()),
    # Whether `search` holds its words as of `head`.
    Column("indexed", Boolean, nullable=False, server_default=false()),
    Index(
        "threads_to_index", "user_id", postgresql_where=text("NOT indexed"), sqlite_where=text("NOT indexed")
    ),
    Index("threads_by_user", "user_id", "updated_at"),
    _partial_index("threads_by_due", "due_at", unique=False),
    Index("threads_at_rest", "updated_at", "key", postgresql_where=AT_REST, sqlite_where=AT_REST),
)

entries = Table(
    "entries",
    metadata,
    Column("thread", Text, primary_key=True),
    Column("seq", Integer, primary_key=True),
    Column("turn", Integer, nullable=False),
    Column("opens_run", Text),
    Column("message_id", Text),
    Column("body", Text, nullable=False),
    # The fields of a run's first entry that clients send anew with every run, and only its own prompts need.
    Column("app_data", Text),
    Index("entries_by_turn", "thread", "turn", "seq"),
    _partial_index("entries_by_run", "thread", "opens_run", unique=True),
    # An edit may keep its message's id.
    _partial_index("entries_by_message", "thread", "message_id", unique=False),
)

# A row for each thread, under the database's own full-text index. Its definition differs between databases.
search = table("search", column("thread"), column("terms"))

agent_versions = Table(
    "agent_versions",
    metadata,
    Column("version", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

profiles = Table(
    "profiles",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("name", Text),
    Column("timezone", Text),
    Column("locale", Text),
)

folders = Table(
    "folders",
    metadata,
    Column("name", Text, primary_key=True),
    Column("erased", Boolean, nullable=False),
)

# A row is there before its object is written, and until after it is deleted.
objects = Table(
    "objects",
    metadata,
    Column("path", Text, primary_key=True),
    Column("folder", Text),
    Column("sha256", Text, nullable=False),
    # `writing`, `kept` or `doomed`.
    Column("state", Text, nullable=False),
    # When storage's sweep removes it. Null for one that is kept in a folder.
    Column("due_at", Double),
    # Set for one that came with a run. The sweep then removes it, unless the thread's log names it.
    Column("review_at", Double),
    _partial_index("objects_by_review", "review_at", unique=False),
    Index("objects_by_folder", "folder", "sha256"),
    _partial_index("objects_by_due", "due_at", unique=False),
)

# Files in one folder share an object if they have the same bytes.
files = Table(
    "files",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("name", Text),
    Column("mime_type", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("width", Integer),
    Column("height", Integer),
    # For a document: its `Document`, and its pages' texts as JSON that zlib has compressed.
    Column("document", Text),
    Column("pages", LargeBinary),
    Index("files_by_path", "path"),
    Index("files_by_user", "user_id", "id"),
)

# A row for each tool that is switched off. `*` stands for all of a toolset's.
switches = Table(
    "switches",
    metadata,
    Column("toolset", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("reason", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# What is set for a user who is not as all others. Its key is a hash, so that it can outlast their erasure.
accounts = Table(
    "accounts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("suspended", Boolean, nullable=False, server_default=false()),
    Column("tokens_per_day", BigInteger),
    # What they had spent on the day of their erasure, or erasing would be a way round the quota.
    Column("erased_day", Text),
    Column("erased_tokens", BigInteger),
    # Their user id, only for as long as their erasure lasts.
    Column("erasing", Text),
    # How many have begun. What was admitted under a lower number is never written.
    Column("erasures", Integer, nullable=False, server_default="0"),
    # The rest are null unless an erasure is under way. This is the tenant as tools know it.
    Column("erasing_tenant", Text),
    Column("erasing_since", Double),
    # When a loop should take it up again.
    Column("erasing_due_at", Double),
    # For operators.
    Column("erasing_waits_for", Text),
    _partial_index("accounts_by_due", "erasing_due_at", unique=False),
)

# The toolsets that have an `on_erase`. An erasure waits for each, even if its runner is not to be heard.
erasing_toolsets = Table("erasing_toolsets", metadata, Column("toolset", Text, primary_key=True))

# The calls to `on_erase` of the erasures that are under way.
erasure_calls = Table(
    "erasure_calls",
    metadata,
    Column("account", Text, primary_key=True),
    Column("toolset", Text, primary_key=True),
    Column("call_id", Text, nullable=False),
    Column("done", Boolean, nullable=False),
    Column("failures", Integer, nullable=False),
)

# The tenants' settings that the data was stored under. Without a row, there were no tenants.
tenancy = Table("tenancy", metadata, Column("claim", Text), Column("default_tenant", Text))

# The tables below are written by the statement that appends to a thread's log, as `upserts.py` says.
# In each, `tenant` is empty for the default tenant.

# Each model call is counted twice: for its user, and for its tenant under an empty `user_id`.
usage = Table(
    "usage",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("user_id", Text, primary_key=True),
    # In UTC, as 2026-01-31.
    Column("day", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    # Threads are spread over 16, so that a tenant's appends do not all wait for one row's lock.
    Column("shard", Integer, primary_key=True),
    Column("input_tokens", BigInteger, nullable=False),
    Column("output_tokens", BigInteger, nullable=False),
    # In US dollars, of all but the `unpriced_tokens`.
    Column("cost", Double, nullable=False),
    Column("unpriced_tokens", BigInteger, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    # The scope of those who may decide. Empty for an interrupt, which is its own user's to decide.
    Column("approver", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("arguments", Text, nullable=False),
    Column("question", Text, nullable=False),
    Column("requested_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    # Whether `status` is `waiting`, for the indexes.
    Column("waiting", Boolean, nullable=False),
    Column("decided_by", Text),
    Column("changed_at", Double, nullable=False),
    Index("approvals_by_approver", "tenant", "approver", "waiting", "changed_at", "id"),
    Index("approvals_by_user", "user_id", "approver", "waiting", "changed_at", "id"),
    Index("approvals_by_thread", "user_id", "thread_id"),
    _partial_index("approvals_by_decider", "decided_by", unique=False),
)

# The threads whose logs name an approver. `approvals` lacks one whose edit was refused.
deciders = Table(
    "deciders",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("thread_id", Text, primary_key=True),
    Column("decider", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Index("deciders_by_decider", "decider"),
)

# A row for each call with effects, and for each command of an administrator's or an operator's.
audit = Table(
    "audit",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("user_id", Text, nullable=False),
    # Null for a command, and once the thread is deleted.
    Column("thread_id", Text),
    # Null for a command.
    Column("agent", Text),
    Column("tool", Text, nullable=False),
    Column("arguments", Text),
    # What is left of the arguments once their thread is deleted.
    Column("numbers", Text),
    # Who approved it, or if its outcome is `denied`, who did that.
    Column("decided_by", Text),
    Column("outcome", Text, nullable=False),
    # The user whom a command concerns.
    Column("about", Text),
    Index("audit_by_time", "tenant", "at", "id"),
    Index("audit_by_user", "user_id", "tenant", "at", "id"),
    Index("audit_by_tool", "tenant", "tool", "at", "id"),
    Index("audit_by_thread", "user_id", "thread_id"),
    _partial_index("audit_by_decider", "decided_by", unique=False),
    _partial_index("audit_by_about", "about", unique=False),
)

# Each time that a thread was handed to staff.
handovers = Table(
    "handovers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    Column("thread_id", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("handed_at", Double, nullable=False),
    Column("changed_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("awaits_reply", Boolean, nullable=False),
    Column("is_open", Boolean, nullable=False),
    Index("handovers_by_tenant", "tenant", "is_open", "handed_at", "id"),
    Index("handovers_by_thread", "user_id", "thread_id"),
)

# The writes that sub-agents have sent. A clash fails an append, so two cannot make the same one unasked.
child_effects = Table(
    "child_effects",
    metadata,
    Column("family", Text, primary_key=True),
    Column("effect_key", Text, primary_key=True),
    Column("thread", Text, nullable=False),
    Index("child_effects_by_thread", "thread"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("thread_id", Text, primary_key=True),
    Column("message_id", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("agent", Text, nullable=False),
    # Null once it has been taken back.
    Column("rating", Text),
    Column("comment", Text),
    Column("at", Double, nullable=False),
    Index("feedback_by_time", "tenant", "at", "message_id"),
    Index("feedback_by_rating", "tenant", "rating", "at", "message_id"),
)

memories = Table(
    "memories",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    # Where it was noted. It is erased with that thread.
    Column("thread_id", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Index("memories_by_user", "user_id"),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user_id", Text, nullable=False),
    # Null if each firing gets a new thread.
    Column("thread_id", Text),
    Column("epoch", Integer),
    Column("agent", Text, nullable=False),
    Column("message", Text, nullable=False),
    # Its owner's authority when they made it, or last resumed it.
    Column("caller", Text, nullable=False),
    Column("by_model", Boolean, nullable=False),
    # Null for one that fires once.
    Column("cron", Text),
    Column("timezone", Text, nullable=False),
    Column("next_at", Double, nullable=False),
    # `next_at`, or the end of a replica's claim on that firing. Null while it is paused.
    Column("due_at", Double),
    Column("created_at", Double, nullable=False),
    Index("schedules_by_user", "user_id", "created_at", "id"),
    _partial_index("schedules_by_due", "due_at", unique=False),
)

# Each event that has had its run. Both columns are hashes, so a row outlasts its thread and its user.
triggered = Table(
    "triggered", metadata, Column("run_id", Text, primary_key=True), Column("thread", Text, nullable=False)
)

# What has yet to be delivered. A row goes once it is, or is given up.
webhooks = Table(
    "webhooks",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("user_id", Text, nullable=False),
    # The rest of its `data`, as JSON.
    Column("details", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("tries", Integer, nullable=False),
    # Its next try, or the end of a replica's claim on this one.
    Column("due_at", Double, nullable=False),
    Index("webhooks_by_due", "due_at"),
    Index("webhooks_by_age", "at"),
)
