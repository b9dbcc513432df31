"""The checker's rules for what users say: messages, which may steer a turn, and answers to questions."""

from sureloop_platform.thread import entries as e
from sureloop_platform.thread import team_entries as t
from tests.system.proof.causes import MARK
from tests.system.proof.check_handovers import with_handovers


def lost_or_doubled(stored, root, causes):
    """`root` is the thread that the user writes to: this one, unless it is a child."""
    refused = {entry.run_id for entry in root.of(e.RunRefused)}
    sent = {
        run.run_id: causes.words.get((root.thread.key, run.run_id), ())
        for run in root.of(e.RunOpening)
        if run.run_id not in refused
    }
    marks = {words.mark for brought in sent.values() for words in brought if words.is_message}
    for mark in sorted(marks) if stored is root else ():
        said = [entry for entry in stored.of(e.UserSaid) if mark in MARK.findall(entry.text)]
        if len(said) != 1:
            yield f"{mark} is in the log {len(said)} times"
        if mark in causes.heard_twice:
            yield f"{mark} was given to the model twice"
        if said and _is_ignored(stored, said[0], is_heard=mark in causes.heard):
            yield f"{mark} was not given to the model before its turn completed"
    # By call: the root's run that passed its answer down.
    passed = {it.call_id: one.run_id for one in root.of(t.ChildAnswered) for it in one.answers.decisions}
    for end in (end for end in stored.of(e.CallFinished) if end.tool == "ask_user"):
        # An answer on its way down may be overtaken by a stop.
        if end.outcome.error and stored is not root and stored.is_closed:
            continue
        brought, given = sent.get(passed.get(end.call_id, end.run_id), ()), MARK.findall(end.outcome.content)
        meant = [words.mark for words in brought if words.answers == end.call_id]
        # Any message answers a question that its sender has come upon.
        possible = [[words.mark] for words in brought if words.is_message]
        if not (given == meant if meant else end.outcome.error or given in possible):
            yield f"{end.call_id} was answered with {meant}, and has {end.outcome.content}"
        elif given and _is_ignored(stored, end, is_heard=given[0] in causes.heard):
            yield f"{given[0]} was not given to the model before its turn completed"


def _is_ignored(stored, entry, is_heard):
    later = [it for it in stored.own if it.turn == entry.turn and it.seq > entry.seq]
    is_completed = any(
        isinstance(it, e.TurnEnded) and it.status == "completed" and not handed
        for it, handed in with_handovers(stored)
        if it.turn == entry.turn and it.seq > entry.seq
    )
    return is_completed and not (is_heard and any(isinstance(it, e.AttemptStarted) for it in later))
