"""Gathers the evidence from the databases, the tools' own file, Kafka and the services' logs."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

import asyncpg

from tests.harness.sites import sureloop
from tests.system.proof import evidence, office
from tests.system.proof.checker import Effect, Verdict, check

# These take effect as they start. `book` does so only if its row is committed.
_ACT_AT_ONCE = {"sync", "ship", "pay", "stamp", "trace", "label", "sign", "refund", "grant", "render"}
KINDS = (
    "lost or stuck",
    "effects twice",
    "effects without approval",
    "effects out of order",
    "broken threads",
    "untruths",
    "wrong decisions",
    "wrong rows",
    "unchecked text",
    "quotas not kept",
    "not erased",
    "wrong openings",
    "wrong callbacks",
    "words lost or doubled",
    "chains not bounded",
    "wrong webhooks",
    "orphans",
    "effects after a cancel",
    "children given too much",
    "wrong handovers",
    "wrong transcripts or responses",
    "wrong files",
    "needless doubts",
    "users left waiting",
    "never serving again",
    "services that failed",
    "dead letters",
)


@dataclass
class Audit:
    logs: dict[str, list]
    verdict: Verdict
    violations: dict[str, list[str]]

    def entries(self, kind):
        return [entry for log in self.logs.values() for entry in log if isinstance(entry, kind)]


def audit(rig):
    threads = read_threads(rig)
    effects = [_effect_of(start) for start in rig.starts() if start["tool"] in _ACT_AT_ONCE]
    witnessed = replace(
        rig.witnessed,
        effects=effects + [Effect(call_id, "book") for call_id in bookings(rig)],
        acting_tools={*_ACT_AT_ONCE, "book"},
        on_erase_at={start["user"]: start["at"] for start in rig.starts() if start["tool"] == "on_erase"},
        outside_tools={"label", "draw", "render", "poll"},
        broken=rig.witnessed.broken + rig.model.rejections,
    )
    verdict = check(threads, witnessed, partial(query, rig))
    violations = {name.replace("_", " "): found for name, found in verdict.violations.items()}
    for kind, what in (*rig.complaints, *_failures_of_services(rig)):
        violations.setdefault(kind, []).append(what)
    return Audit({key: stored.own for key, stored in threads.items()}, verdict, violations)


def _effect_of(start):
    tool, given = start["tool"], start["given"] | {"at": start["at"]}
    effect = Effect(start["call_id"], tool, needs_approval=tool == "pay", repeatable=tool == "sync", **given)
    if tool == "grant":
        amount = effect.arguments["n"]
        return replace(effect, approver=office.approver_of(amount), forbidden=amount > office.MOST)
    return replace(effect, approver=office.SMALL) if tool == "refund" else effect


def keep_what_is_erased(rig):
    for name, table, when, action in [
        ("keep", evidence.ARCHIVE, "AFTER DELETE OR UPDATE ON entries FOR EACH ROW", evidence.KEEP),
        (
            "note_commit",
            evidence.COMMITS,
            "AFTER INSERT ON entries FOR EACH ROW",
            evidence.NOTE_COMMIT.format(now="extract(epoch FROM clock_timestamp())"),
        ),
        ("note_move", evidence.MOVES, evidence.ON_MOVE, evidence.NOTE_MOVE),
    ]:
        body = f"BEGIN {action}; RETURN NULL; END"
        query(rig, table)
        query(rig, f"CREATE FUNCTION {name}() RETURNS trigger AS $$ {body} $$ LANGUAGE plpgsql")
        query(rig, f"CREATE TRIGGER {name} {when} EXECUTE FUNCTION {name}()")


def dead_letters(rig):
    listed = sureloop("dead-letters", "list", env=rig.site.env, cwd=rig.site.folder)
    said = (listed.stdout + listed.stderr).splitlines()
    return [] if said == ["There are no dead letters."] else said


def read_threads(rig):
    return evidence.threads_in(partial(query, rig), rig.witnessed.threads)


def bookings(rig):
    return [call_id for (call_id,) in query(rig, "SELECT call_id FROM bookings", of="TOOLS_DATABASE")]


def query(rig, statement, *arguments, of="DATABASE"):
    async def fetch():
        connection = await asyncpg.connect(rig.site.env[f"SURELOOP_{of}_URL"], command_timeout=60)
        try:
            return await connection.fetch(statement, *arguments)
        finally:
            await connection.close()

    return asyncio.run(fetch())


def _failures_of_services(rig):
    for service in rig.site.services:
        if not service.running:
            yield "services that failed", f"{service.name} is not running"
        for line in service.log.read_text().splitlines():
            if "task failed" in line:
                yield "services that failed", f"{service.name}: {line}"
            elif "Dead letter" in line:
                yield "dead letters", f"{service.name}: {line}"
