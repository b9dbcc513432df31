"""Playing a case with its recorded replies: step by step, in its order."""

import math
from collections.abc import Iterator, Sequence
from itertools import takewhile

from sureloop.protocol.text import dump_json, shorten
from sureloop_agent_loop.core.guards.writes import effect_key
from sureloop_agent_loop.core.inputs import Barred, ModelFailed, PartialReply
from sureloop_agent_loop.effects.streamed_reply import StreamedReply
from sureloop_agent_loop.models.port import Finished, Text, WrittenCall
from sureloop_cli.evals.people import People
from sureloop_cli.evals.threads import Differs, Played, shown
from sureloop_cli.evals.tools import Tools, with_runners
from sureloop_platform.cases import steps as s
from sureloop_platform.cases.arguments import fits
from sureloop_platform.cases.results import message_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import OpenCall


def requests_in(steps: Sequence[s.Step]) -> Iterator[tuple[int, Sequence[s.Step]]]:
    """Each step with its index, and with those that are sent together with it."""

    def joins(step: s.Step) -> bool:
        return isinstance(step, s.Request) and step.together

    for index, step in enumerate(steps):
        if not (index and joins(step)):
            yield index, [step, *takewhile(joins, steps[index + 1 :])]


class Replay:
    def __init__(self, root: Played) -> None:
        self._root, self._start = root, root.world.now
        self._people, self._tools = People(root), Tools(root.case.steps)
        # Results that no call was waiting for when their turn came. A case may list them in any order.
        self._early: list[tuple[s.ToolAnswers, Differs]] = []

    def play(self) -> None:
        try:
            self._play(self._root, None, self._root.case.steps, "steps")
            self._require_end()
        except Differs as difference:
            raise self._first_unused() or difference from None
        if unused := self._first_unused():
            raise unused
        for played in self._root.family:
            # No result shows the loss of a tool that the platform answers itself, or of a skill.
            played.observations = [it for it in played.observations if "refuses" in it]
            if played.observations:
                raise self._at(
                    "steps",
                    played,
                    "The case says that its calls go through, unless a `refuses` step names them.",
                )

    def _play(self, played: Played, parent: Played | None, steps: Sequence[s.Step], name: str) -> None:
        for index, together in requests_in(steps):
            step, place = together[0], f"{name}[{index}]"
            played.change(now=max(played.world.now, self._start + step.at))
            if not isinstance(step, s.Observation):
                _foresee(played, steps[index + len(together) :])
            if isinstance(step, s.Delegates):
                self._delegate(played, step, place)
            elif isinstance(step, s.ToolAnswers):
                if not (self._tools.is_used(step) or self._tools.play(played, step)):
                    why = f"The case holds the call {shown(step.tool, step.arguments)}, which was not made."
                    self._early.append((step, self._at(place, played, why)))
            else:
                self._insist(played, parent, together, place)

    def _insist(self, played: Played, parent: Played | None, steps: Sequence[s.Step], place: str) -> None:
        """A step may only be waiting for results that the case lists later."""
        while True:
            try:
                return self._step(played, parent, steps)
            except Differs as difference:
                if not self._answer_one(played):
                    raise self._at(place, played, str(difference)) from None

    def _step(self, played: Played, parent: Played | None, steps: Sequence[s.Step]) -> None:
        match step := steps[0]:
            case s.Asks() | s.Refuses() | s.Withholds() | s.Ends():
                _observe(played, step)
            case s.Replies() | s.ModelFails():
                if not played.start_attempt():
                    raise Differs("The case has the model's reply here, but no model is being asked.")
                _reply(played, step)
            case s.Resumes() if played.unread:
                played.take(played.unread.pop(0))
            case s.Cancels(cancel=True) if parent:
                parent.tell(played.thread.id.rpartition("/")[2])
            case _:
                self._people.play([played], steps)

    def _delegate(self, played: Played, step: s.Delegates, place: str) -> None:
        while len(played.children) < step.number and self._answer_one(played):
            pass
        call_id, child = next(iter(list(played.children.items())[step.number - 1 :]), ("", None))
        if child is None or played.calls[call_id].name != step.subagent:
            raise self._at(place, played, f"The case has steps of {step.subagent}, which was not started.")
        # One that was cancelled before it began has nothing else.
        if child.state.head == 0 and not (len(step.steps) == 1 and isinstance(step.steps[0], s.Cancels)):
            child.take(child.unread.pop(0))
        self._play(child, played, step.steps, f"{place}.steps")
        played.hear(call_id)

    def _answer_one(self, played: Played) -> bool:
        return any(
            self._tools.answer_from_case(played, it, reads_repeat=False) for it in with_runners(played)
        )

    def _require_end(self) -> None:
        root = self._root
        while self._answer_one(root):
            pass
        if root.state.turn and not root.state.turn.waiting:
            wants_model = any(played.start_attempt() for played in root.family)
            why = (
                "The model is asked again, and the case has no more replies."
                if wants_model
                else "The run has not ended."
            )
            raise self._at("after the last step", root, why)

    def _first_unused(self) -> Differs | None:
        return next((why for step, why in self._early if not self._tools.is_used(step)), None)

    def _at(self, place: str, played: Played, why: str) -> Differs:
        lines = [f"{place}: {why}", *(f"  Instead, {it}" for it in _instead(played))]
        for call in [it for member in played.family for it in with_runners(member)][:1]:
            lines.append(f"  {self._tools.not_held(call)}".replace("\n", "\n  "))
        return Differs("\n".join(lines))


def _foresee(played: Played, later: Sequence[s.Step]) -> None:
    """Two decisions rest on more than the thread: on a tool that was down, and on a sibling's write."""
    next_ = list(takewhile(lambda step: isinstance(step, s.Observation), later))
    down = {it.refuses for it in next_ if isinstance(it, s.Refuses) and it.error == "unavailable"}
    specs = {spec.name: (toolset, spec) for toolset, own in played.world.toolsets.items() for spec in own}
    repeats = [
        effect_key(
            OpenCall(id="", name=it.asks, arguments=dump_json(it.arguments), reply_seq=0, position=0),
            specs[it.asks][1],
        )
        for it in next_
        if isinstance(it, s.Asks) and it.arguments is not None and it.asks in specs
    ]
    off = frozenset(f"{specs[name][0]}.{name}" for name in down if name in specs)
    played.change(switched_off=off, others_effects=frozenset(repeats))


def _observe(played: Played, step: s.Step) -> None:
    wanted = step.model_dump(exclude={"at"}, exclude_none=True)
    for done in played.observations:
        if all(fits(value, done.get(key)) for key, value in wanted.items()):
            played.observations.remove(done)
            return
    raise Differs(f"The case says that {_in_words(wanted)}, which did not happen.")


def _in_words(observation: s.Json) -> str:
    detail = "".join(f" ({observation[key]})" for key in ("why", "error") if key in observation)
    forms = {
        "asks": "a person is asked to approve {}",
        "refuses": "a call to {} is refused",
        "withholds": "an answer is withheld by the `{}` rule",
        "ends": "the run ends as {}",
    }
    return next(form.format(observation[key]) for key, form in forms.items() if key in observation) + detail


def _instead(played: Played) -> list[str]:
    """What has happened that no step accounts for, with the platform's own reason."""
    said = [f"{_in_words(it)}." for it in played.observations[:3]]
    for entry in reversed(played.log):
        if isinstance(entry, e.AnswerWithheld) and any("withholds" in it for it in played.observations):
            return [*said, f"the model is told: {shorten(entry.missing, 300)}"]
        if (
            isinstance(entry, e.CallFinished)
            and {"refuses": entry.tool, "error": entry.outcome.error} in played.observations
        ):
            return [*said, f"the model is told: {shorten(message_of(entry.outcome), 300)}"]
    return said


def _reply(played: Played, step: s.Replies | s.ModelFails) -> None:
    attempt, prompt = played.state.current.attempt, played.prompt()
    assert attempt is not None
    if isinstance(step, s.Replies):
        streamed = StreamedReply(attempt, lambda _: None)
        streamed.begin(prompt)
        streamed.add(Text(step.model))
        calls = tuple(
            WrittenCall(it.tool, it.arguments if isinstance(it.arguments, str) else dump_json(it.arguments))
            for it in step.calls
        )
        # The log has only the sum.
        counts = {"input_tokens": step.tokens - 1, "output_tokens": 1} if step.tokens > 1 else {}
        finished = Finished("length" if step.cut_short else "stop", calls, {}, **counts)
        played.take(streamed.answer(finished, prompt))
    elif step.model_fails == "quota_exceeded":
        played.take(Barred(attempt.id, over_quota=True))
    else:
        pause = math.inf if step.final else None
        failed = ModelFailed(
            attempt.id, step.model_fails, "", pause, prompt.tokens, prompt.can_shrink, bool(prompt.images)
        )
        played.take(failed, progress=PartialReply(output_tokens=step.tokens))
