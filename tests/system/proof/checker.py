"""Judges a whole history against the promises. It trusts the log only for what the system *said*.

What really happened comes from outside: what clients were told and decided, and what tools did.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from sureloop_platform.users.ids import pseudonym
from tests.system.proof import (
    check_approvers,
    check_causes,
    check_children,
    check_erasure,
    check_handovers,
    check_rows,
    check_schedules,
    check_words,
)
from tests.system.proof.causes import Causes, mark_in
from tests.system.proof.evidence import Stored
from tests.system.proof.families import Families


@dataclass(frozen=True)
class Effect:
    call_id: str
    tool: str
    needs_approval: bool = False
    # An idempotent tool's effect may be repeated.
    repeatable: bool = False
    # What it did, in the words of its tool's question. The person must have approved those words.
    as_shown: str | None = None
    # Its approval function refuses these arguments.
    forbidden: bool = False
    # The scope that someone else must hold to approve these arguments.
    approver: str | None = None
    # These three are as the tool was given them.
    user_id: str | None = None
    arguments: dict | None = None
    approved_by: str | None = None
    at: float = 0

    @property
    def is_approved_by_another(self):
        return self.approved_by not in (None, self.user_id)


@dataclass
class Witnessed:
    """Runs are named by (thread key, run id)."""

    accepted: set[tuple[str, str]] = field(default_factory=set)
    # Answered with 503, and never sent again under the same id.
    turned_away: set[tuple[str, str]] = field(default_factory=set)
    approved_calls: set[str] = field(default_factory=set)
    # By call: the last question that a person approved.
    approved_words: dict[str, str] = field(default_factory=dict)
    # And all the arguments that they approved it with.
    approved_arguments: dict[str, list] = field(default_factory=dict)
    # Tools whose every success holds free text that nobody has vouched for.
    outside_tools: set[str] = field(default_factory=set)
    effects: list[Effect] = field(default_factory=list)
    # Tools whose every success must have left an effect.
    acting_tools: set[str] = field(default_factory=set)
    # Requests that the strict model refused, and threads on which a last plain message failed.
    broken: list[str] = field(default_factory=list)
    # Each `office.Person` by id, every thread that one has used, and each `office.Decision`.
    people: dict = field(default_factory=dict)
    threads: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    # Where a model or a client was given what a check takes out.
    unchecked: list[str] = field(default_factory=list)
    # By user who has one: their tokens for a day.
    quotas: dict[str, int] = field(default_factory=dict)
    # The users who were refused, and put that down to it.
    over_quota: set[str] = field(default_factory=set)
    # Who asked to be erased, and which of them had a request out that may have come after that was done.
    erased: set[str] = field(default_factory=set)
    came_back: set[str] = field(default_factory=set)
    # By user: when `on_erase` last ran.
    on_erase_at: dict[str, float] = field(default_factory=dict)
    # The agents' files by name, and each `StaffReply` by its text.
    agents: dict = field(default_factory=dict)
    staff_replies: dict = field(default_factory=dict)
    # None where nobody has kept watch on them.
    causes: Causes | None = None

    def behind(self, name):
        """The user whose pseudonym it is, if it is one."""
        return next((user_id for user_id in self.erased if pseudonym(user_id) == name), name)


@dataclass
class Verdict:
    lost_or_stuck: list[str] = field(default_factory=list)
    effects_twice: list[str] = field(default_factory=list)
    effects_without_approval: list[str] = field(default_factory=list)
    broken_threads: list[str] = field(default_factory=list)
    # A result that contradicts what the tool did, or a run that was turned away and ran.
    untruths: list[str] = field(default_factory=list)
    effects_out_of_order: list[str] = field(default_factory=list)
    wrong_decisions: list[str] = field(default_factory=list)
    wrong_rows: list[str] = field(default_factory=list)
    unchecked_text: list[str] = field(default_factory=list)
    quotas_not_kept: list[str] = field(default_factory=list)
    not_erased: list[str] = field(default_factory=list)
    # A cause without its one run, or a run without its cause.
    wrong_openings: list[str] = field(default_factory=list)
    wrong_callbacks: list[str] = field(default_factory=list)
    words_lost_or_doubled: list[str] = field(default_factory=list)
    chains_not_bounded: list[str] = field(default_factory=list)
    wrong_webhooks: list[str] = field(default_factory=list)
    orphans: list[str] = field(default_factory=list)
    effects_after_a_cancel: list[str] = field(default_factory=list)
    # More scopes, tokens or calls than its parent had to give.
    children_given_too_much: list[str] = field(default_factory=list)
    wrong_handovers: list[str] = field(default_factory=list)
    # For the caller to fill, since only it can read them.
    wrong_files: list[str] = field(default_factory=list)
    runs: int = 0
    outcome_unknown: int = 0
    causes: Counter = field(default_factory=Counter)

    @property
    def violations(self):
        return {name: found for name, found in vars(self).items() if isinstance(found, list) and found}


def check(threads: dict[str, Stored], witnessed: Witnessed, query=None) -> Verdict:
    """`threads` are by key, and read once everything has settled. With `query`, it judges the tables too."""
    verdict = Verdict(broken_threads=list(witnessed.broken), unchecked_text=list(witnessed.unchecked))
    opened = {(key, entry.run_id) for key, stored in threads.items() for entry in stored.of(e.RunOpening)}
    verdict.lost_or_stuck += [
        f"{run} was accepted, but is not in the log" for run in witnessed.accepted - opened
    ]
    verdict.untruths += [
        f"{run} was turned away, but is in the log" for run in witnessed.turned_away & opened
    ]
    acted = {effect.call_id for effect in witnessed.effects}
    decided = {effect.call_id for effect in witnessed.effects if effect.is_approved_by_another}
    unapproved = acted - witnessed.approved_calls - decided
    families = Families(threads)
    for key, stored in threads.items():
        _check_runs(key, stored, verdict)
        verdict.lost_or_stuck += check_approvers.unsettled(stored)
        verdict.broken_threads += [f"{key}: {fault}" for fault in _faults_in(stored)]
        verdict.effects_out_of_order += [f"{key}: {fault}" for fault in _disorder_in(stored, acted)]
        verdict.effects_without_approval += unasked_in(stored, families, unapproved, witnessed.outside_tools)
        verdict.wrong_handovers += check_handovers.wrong_handoffs(stored, witnessed)
        verdict.untruths += [f"{key}: {fault}" for fault in _unsaid_in(stored.own, witnessed.acting_tools)]
    every = threads.values()
    _check_effects([entry for stored in every for entry in stored.own], witnessed, verdict)
    verdict.effects_without_approval += check_approvers.unapproved(witnessed)
    verdict.wrong_decisions += check_approvers.wrong_decisions(every, witnessed)
    verdict.not_erased += check_erasure.left_with_tools(every, witnessed)
    if query:
        verdict.wrong_rows += check_rows.wrong_rows(query, every, witnessed)
        verdict.not_erased += check_erasure.leftovers(query, every, witnessed)
    verdict.quotas_not_kept += check_rows.overspent(every, witnessed.quotas, witnessed.over_quota)
    if witnessed.causes:
        _check_causes(families, witnessed, query, verdict)
    verdict.orphans += check_children.orphans(families, query)
    verdict.effects_after_a_cancel += check_children.work_after_a_cancel(families)
    verdict.effects_after_a_cancel += check_children.effects_after_a_cancel(families, witnessed.effects)
    verdict.effects_without_approval += check_children.repeats(families, unapproved, acted)
    verdict.children_given_too_much += check_children.beyond_their_caller(families, witnessed)
    verdict.children_given_too_much += check_children.overspent(families, witnessed.agents)
    verdict.wrong_handovers += check_handovers.wrong_with_staff(every, witnessed.staff_replies)
    verdict.causes += check_children.counted(families) + check_handovers.counted(every)
    return verdict


def _check_causes(families, witnessed, query, verdict):
    causes, threads, every = witnessed.causes, families.threads, families.threads.values()
    schedules = causes.schedules | check_schedules.made_by_model(every)
    for key, stored in threads.items():
        verdict.wrong_openings += [f"{key}: {fault}" for fault in check_causes.uncaused(stored)]
        verdict.chains_not_bounded += [f"{key}: {it}" for it in check_causes.unbounded(stored, schedules)]
        verdict.words_lost_or_doubled += check_words.lost_or_doubled(stored, families.root_of(stored), causes)
    verdict.wrong_openings += check_schedules.wrong_firings(query, threads, schedules, witnessed)
    verdict.wrong_openings += check_causes.wrong_events(every, causes)
    verdict.wrong_callbacks += check_causes.wrong_callbacks(every, causes)
    if causes.webhooks is not None:
        verdict.wrong_webhooks += check_causes.wrong_webhooks(every, causes.webhooks)
    verdict.causes = check_causes.counted(every, causes, schedules)


def _check_runs(key, stored, verdict):
    endings = Counter(entry.run_id for entry in stored.of(e.RunEnded))
    for run in stored.of(e.RunAccepted):
        verdict.runs += 1
        if endings[run.run_id] != 1:
            verdict.lost_or_stuck.append(f"{key}: run {run.run_id} has {endings[run.run_id]} endings")
    if stored.state and (stored.state.turn or stored.state.queue):
        verdict.lost_or_stuck.append(f"{key} is still {stored.state.status}")


def _faults_in(stored):
    log = stored.own
    first = 1 if log == stored.log else stored.log[-len(log) - 1].seq + 1
    if [entry.seq for entry in log] != list(range(first, first + len(log))):
        yield "its log has a gap"
    attempt = None
    for entry in log:
        if isinstance(entry, e.AttemptStarted):
            if attempt:
                yield f"two attempts run at once at entry {entry.seq}"
            attempt = entry.attempt_id
        elif isinstance(entry, e.ModelReplied | e.AttemptFailed):
            if attempt != (entry.message_id if isinstance(entry, e.ModelReplied) else entry.attempt_id):
                yield f"a superseded attempt wrote entry {entry.seq}"
            attempt = None
    calls = [call.id for entry in log if isinstance(entry, e.ModelReplied) for call in entry.calls]
    results = Counter(entry.call_id for entry in log if isinstance(entry, e.CallFinished))
    if len(set(calls)) < len(calls) or results != dict.fromkeys(calls, 1):
        yield "its calls do not have one result each"
    if stored.state and fold(stored.log) != stored.state:
        yield "its stored state is not the fold of its log"


def _disorder_in(stored, acted):
    """A call that took effect was sent to run only once the effects before it in its reply had ended."""
    log = stored.own
    # No call waits for a pending one.
    acted = acted - {entry.call_id for entry in stored.of(e.CallDeferred)}
    sent = {
        entry.call_id: entry.seq for entry in log if isinstance(entry, e.CallSent) and not entry.check_only
    }
    ended = {entry.call_id: entry.seq for entry in log if isinstance(entry, e.CallFinished)}
    for reply in (entry for entry in log if isinstance(entry, e.ModelReplied)):
        acting = [call.id for call in reply.calls if call.id in acted]
        yield from (
            f"{call_id} ran when it was only to be checked" for call_id in acting if call_id not in sent
        )
        for earlier, later in pairwise(acting):
            if sent.get(later, inf) < ended.get(earlier, inf):
                yield f"{later} was sent before {earlier} had ended"


def unasked_in(stored, families, unapproved, outside_tools):
    """Why each of the `unapproved` calls, which took effect, should have asked a person first."""
    log, calls, written_at = stored.log, {}, {}
    done, doubted, reasons = set(), set(), {}
    edits = e.edits_in(log)
    # By turn: the first of the turns that it has replaced.
    stands_for, unattended = {}, {}
    for entry in log:
        match entry:
            case e.RunAccepted() if entry.edit:
                stands_for[entry.turn] = stands_for.get(entry.edit.turn, entry.edit.turn)
            case e.PresenceChanged():
                unattended[entry.run_id] = entry.left
            case e.ModelReplied():
                for call in entry.calls:
                    arguments = json.loads(edits.get(call.id, call.arguments))
                    calls[call.id] = (entry.turn, call.name, json.dumps(arguments, sort_keys=True))
                    written_at[call.id] = entry.seq
            case e.CallSent(check_only=False) if entry.call_id in unapproved:
                call = calls[entry.call_id]
                reasons[entry.call_id] = [
                    *["it repeats a write of its turn"] * (call in done),
                    *["it repeats a write that was edited away"]
                    * any(
                        (turn, *call[1:]) in done for turn in range(stands_for.get(call[0], call[0]), call[0])
                    ),
                    *["its client had left"] * unattended.get(entry.run_id, False),
                    *["an earlier call to its tool is in doubt"] * (call[:2] in doubted),
                    *["the model had read outside text"]
                    * families.is_tainted(stored, written_at[entry.call_id], outside_tools),
                ]
            case e.CallFinished(pending=str()):
                pass
            case e.OutcomeTold():
                # The turn that tells of a call counts it as its own.
                call = (entry.turn, *calls[entry.call_id][1:])
                done |= set() if entry.outcome.error else {call}
                doubted |= {call[:2]} if entry.outcome.error == "outcome_unknown" else set()
            case e.CallFinished() | e.CallSettled() if entry.outcome.error is None:
                done.add(calls[entry.call_id])
            case e.CallFinished() if entry.outcome.error == "outcome_unknown":
                doubted.add(calls[entry.call_id][:2])
    return [
        f"{call_id} ran unasked, though {reason}" for call_id, found in reasons.items() for reason in found
    ]


def _unsaid_in(log, acting_tools):
    """A turn that completes must name each tool with effects whose last call failed."""
    last = {(end.turn, end.tool): end for end in log if isinstance(end, e.CallFinished)}
    completed = {end.turn for end in log if isinstance(end, e.TurnEnded) and end.status == "completed"}
    for (turn, tool), end in last.items():
        if turn in completed and tool in acting_tools and end.outcome.error in ("tool_failed", "timeout"):
            notices = [
                notice.text for notice in log if isinstance(notice, e.NoticeGiven) and notice.turn == turn
            ]
            yield from [] if tool in "".join(notices) else [f"turn {turn} did not say that {tool} failed"]


def _check_effects(entries, witnessed, verdict):
    by_call = defaultdict(list)
    for effect in witnessed.effects:
        by_call[effect.call_id].append(effect)
    results = {
        entry.call_id: entry
        for entry in entries
        if isinstance(entry, e.CallFinished | e.CallSettled) and not getattr(entry, "pending", None)
    }
    verdict.outcome_unknown = sum(result.outcome.error == "outcome_unknown" for result in results.values())
    for call_id, [effect, *repeats] in by_call.items():
        if repeats and not effect.repeatable:
            verdict.effects_twice.append(f"{effect.tool} took effect {len(repeats) + 1} times for {call_id}")
        is_theirs = not effect.is_approved_by_another
        if effect.needs_approval and is_theirs and call_id not in witnessed.approved_calls:
            verdict.effects_without_approval.append(f"{effect.tool} ran for {call_id}")
        # Where the tool's function hung, the person was shown the call itself, and no words of the tool's.
        shown = is_theirs and witnessed.approved_words.get(call_id)
        if (shown and effect.as_shown not in (None, shown)) or effect.forbidden:
            verdict.effects_without_approval.append(
                f"{effect.tool} did for {call_id} what was not shown or allowed"
            )
        if is_theirs and effect.arguments not in witnessed.approved_arguments.get(
            call_id, [effect.arguments]
        ):
            verdict.effects_without_approval.append(f"{effect.tool} ran for {call_id} with other arguments")
        if call_id not in results:
            verdict.untruths.append(f"{effect.tool} took effect for {call_id}, which has no result")
    late = [entry for entry in entries if isinstance(entry, e.ResultCameLate)]
    for said in (*results.values(), *late):
        error, acted = said.outcome.error, by_call.get(said.call_id)
        if error is None and said.tool in witnessed.acting_tools and not acted:
            verdict.untruths.append(
                f"{said.tool} is said to have succeeded for {said.call_id}, but did nothing"
            )
        # A deferred tool's effect is to begin the work, which its callback may say has failed.
        is_called_back = mark_in(said.outcome.content)
        if error not in (None, "outcome_unknown") and acted and not (acted[0].repeatable or is_called_back):
            verdict.untruths.append(f"{said.tool} took effect for {said.call_id}, but is said to be {error}")
