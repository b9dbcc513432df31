"""Whatever a run does, the feed loses and the client reconnects, the client ends with the history."""

from collections import deque
from itertools import pairwise
from random import Random
from types import SimpleNamespace

import pytest
from ag_ui import core as ag

from sureloop.protocol.values import Caller, Outcome, Thread
from sureloop_gateway.stream.event_ids import EventId
from sureloop_gateway.stream.run_stream import RunStream, Viewer
from sureloop_gateway.views.messages import messages_of, plain
from sureloop_platform.live.port import Delta
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import EndedTurn, State
from sureloop_platform.thread.values import Stop, ToolCall, Usage
from tests.harness import transcript

USAGE = Usage(model="test/model", input_tokens=1, output_tokens=1)


class Story:
    """An earlier turn, then a random run. It also stands in for the log."""

    def __init__(self, random, news=None):
        """`news` is an entry that comes amid the last reply."""
        self.random, self.entries, self.items, self.turn = random, [], [], 0
        self._open_turn()
        self._add(e.ModelReplied, message_id="old", text="Hi.", reasoning=self._maybe("Hm."), usage=USAGE)
        self.run = self._open_turn()
        self.known = transcript.bare(plain(messages_of(self.entries)))
        stages = ["one", "two", "three"] if random.random() < 0.4 else [None] * 3
        for stage in sorted(random.choices(range(3), k=random.randrange(3))):
            self._attempt(stages[stage], random.choice(["failed", "calls", "hidden"]))
        ending = random.choice(["answer", "cancel", "failed"])
        self._attempt(stages[-1], ending, news)
        if ending == "failed":
            self._add(e.NoticeGiven, message_id="notice", text="It failed.")
            self._add(e.RunEnded, status="failed", stop=Stop(code="model_failed", message="It failed."))
        else:
            self._add(e.RunEnded, status="cancelled" if ending == "cancel" else "completed")

    async def newest_turns(self, _, last, count, size):
        return 1, [entry for entry in self.entries if entry.turn <= last]

    async def head(self, _):
        last = EndedTurn(number=2, run_id="run 2", status="completed", had_effects=False, objected=False)
        return SimpleNamespace(state=State(turns=2, last=last))

    def _open_turn(self):
        self.turn += 1
        run = self._add(e.RunAccepted, purpose="ask", agent="a", agent_version="1", caller=Caller())
        self.items.clear()
        self._add(e.UserSaid, message_id=f"user {self.turn}", text="Hello")
        return run

    def _attempt(self, stage, ending, news=None):
        random, id_ = self.random, f"msg {len(self.entries)}"
        showing = random.choice(["hidden", "unless_brief"] if ending == "hidden" else ["shown"])
        if stage and ending in ("answer", "cancel"):
            showing = random.choice(["shown", "unless_brief"])
        self._add(e.AttemptStarted, attempt_id=id_, model="m", stage_name=stage, showing=showing)
        parts = ["reasoning"] * random.choice([0, 0, 1, 3]) + ["text"] * random.randrange(
            ending == "answer", 4
        )
        if random.random() < 0.2:
            random.shuffle(parts)
        written = {"reasoning": "", "text": ""}
        for part in parts:
            word = random.choice(["a ", "word ", "会议", "🙂"])
            if showing == "shown" or (showing, part) == ("unless_brief", "text"):
                self.items.append(Delta(attempt_id=id_, part=part, offset=len(written[part]), text=word))
            written[part] += word
            if news:
                self._add(type(news), **news.model_dump(exclude_unset=True))
                news = None
        kept = written["text"][: random.randint(0, len(written["text"]))]
        if ending == "failed" or (ending == "cancel" and not kept):
            self._add(e.AttemptFailed, attempt_id=id_, fault="cut")
        elif ending == "cancel":
            self._add(e.ModelReplied, message_id=id_, text=kept, cut_short=True, usage=USAGE)
        else:
            count = {"answer": 0, "calls": random.randint(1, 2), "hidden": random.randint(0, 2)}[ending]
            calls = [ToolCall(id=f"{id_}/{n}", name="ping", arguments="{}") for n in range(count)]
            shown = ending != "hidden"
            self._add(e.ModelReplied, message_id=id_, calls=calls, shown=shown, usage=USAGE, **written)
            for call in random.sample(calls, count):
                self._add(e.CallFinished, call_id=call.id, tool="ping", outcome=Outcome(content="pong"))

    def _maybe(self, text):
        return self.random.choice(["", text])

    def _add(self, kind, **fields):
        entry = kind(seq=len(self.entries) + 1, turn=self.turn, run_id=f"run {self.turn}", **fields)
        self.entries.append(entry)
        self.items.append(entry)
        return entry


class LossyFeed:
    """Entries come once and in order. A delta may be lost, or come early, late or twice."""

    def __init__(self, story):
        self._random = random = story.random
        self._deltas = [item for item in story.items if isinstance(item, Delta)]
        loss = random.choice([0, 0, 0.3, 1])
        items = [item for item in story.items if not isinstance(item, Delta) or random.random() >= loss]
        for delta in self._deltas:
            if random.random() < 0.2:
                items.insert(random.randrange(len(items)), delta)
        self._items = deque(items)

    @property
    def idle(self):
        return self._random.random() < 0.2

    async def next(self, _):
        return self._items.popleft()

    async def replay(self, attempt_id):
        kept = [d for d in self._deltas if d.attempt_id == attempt_id and self._random.random() < 0.9]
        self._items.extendleft(reversed(kept))

    def is_flowing(self):
        """This feed never polls."""


async def connect(story, **viewer):
    thread, viewer = Thread(user_id="u", id="t"), Viewer("t", story.run.run_id, **viewer)
    stream = RunStream(SimpleNamespace(log=story), thread, LossyFeed(story), story.run, viewer)
    return [
        (id_, ag.MessagesSnapshotEvent(messages=await event()) if callable(event) else event)
        async for id_, event in stream.events(1)
    ]


def check(story, *responses, are_ids_distinct=True):
    """The responses are what one client got. The last must be a whole run."""
    messages = [dict(message) for message in story.known]
    for placed in responses:
        events = plain(event for _, event in placed)
        if are_ids_distinct:
            assert all(first.position < second.position for (first, _), (second, _) in pairwise(placed))
        if placed is responses[-1]:
            transcript.verify(events)
        for event in events:
            transcript.apply(messages, event)
    assert transcript.bare(messages) == transcript.bare(plain(messages_of(story.entries)))


@pytest.mark.parametrize("first_seed", range(0, 120, 40))
async def test_a_client_cut_off_anywhere_ends_with_the_history(first_seed):
    for seed in range(first_seed, first_seed + 40):
        print("seed", seed)
        story = Story(random := Random(seed))
        whole = await connect(story, **{random.choice(["holds_history", "attaching"]): True})
        check(story, whole)
        for cut in range(1, len(whole)):
            joined = whole[:cut]
            while joined[-1][1].type not in transcript.ENDINGS:
                rest = await connect(story, attaching=True, last_seen=EventId.parse(str(joined[-1][0])))
                joined += rest[: random.choice([1, 3, None, None])]
            check(story, joined)
        check(story, whole[: random.randrange(len(whole))], await connect(story, attaching=True))


@pytest.mark.parametrize(
    "news",
    [
        e.CallApproved(call_id="pending", edited_arguments="{}"),
        e.CallSettled(call_id="pending", tool="pay", outcome=Outcome(content=""), shared_state={"paid": 1}),
    ],
)
async def test_news_of_a_pending_call_does_not_cut_the_reply_that_is_streaming(news):
    for seed in range(20):
        story = Story(Random(seed), news)
        check(story, await connect(story, holds_history=True), are_ids_distinct=False)


async def test_a_run_that_goes_well_sends_no_snapshot():
    for seed in range(200):
        story = Story(Random(seed))
        ends = [item for item in story.items if isinstance(item, e.ModelReplied | e.AttemptFailed)]
        if all(
            isinstance(end, e.ModelReplied) and end.shown and not (end.cut_short or end.reasoning)
            for end in ends
        ):
            events = await connect(story, holds_history=True)
            assert "MESSAGES_SNAPSHOT" not in [event.type for _, event in events], seed
