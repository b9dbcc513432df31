"""One thread driven through the pure core, with the test playing every other part."""

import json
from dataclasses import replace
from itertools import pairwise

from sureloop.protocol.events import CallAnswered, Decision, StartRun, UserMessage
from sureloop.protocol.values import Caller, Outcome, Thread, ToolSpec
from sureloop.testing._rules import check as check_request
from sureloop_agent_loop.core import summaries
from sureloop_agent_loop.core.admission import first_turn_to_redo
from sureloop_agent_loop.core.decide import decide
from sureloop_agent_loop.core.inputs import ModelAnswered, ModelFailed, Proposal, Requested, Tick, World
from sureloop_agent_loop.core.owed import owed
from sureloop_agent_loop.core.prompt.building import build_prompt
from sureloop_agent_loop.core.prompt.turns import LoggedTurn, by_turn, conversation_of
from sureloop_agent_loop.core.prompt.window import oldest_turn_to_restore
from sureloop_platform.agents.spec import Agent
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.state import State
from sureloop_platform.thread.values import Usage
from sureloop_platform.thread.waits import due_at, waits

THREAD = Thread(user_id="ada", id="thread")
NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "additionalProperties": False}
TOOLS = {
    "shop": (
        ToolSpec(name="look", parameters=NUMBER, effect="read", approval="never"),
        ToolSpec(name="audit", parameters=NUMBER, effect="read", approval="never"),
        ToolSpec(name="report", parameters=NUMBER, effect="read", approval="never"),
        ToolSpec(name="browse", parameters=NUMBER, effect="read", approval="never", untrusted=True),
        ToolSpec(name="save", parameters=NUMBER, runner_checks=True),
        ToolSpec(name="pay", parameters=NUMBER, runner_checks=True, approval="always"),
        ToolSpec(name="tip", parameters=NUMBER, runner_asks=True, runner_checks=True),
        ToolSpec(name="refund", parameters=NUMBER, approval="always", scopes=("orders:write",)),
    ),
    "office": (
        ToolSpec(name="repay", parameters=NUMBER, runner_checks=True, approval="always", approver="boss"),
        ToolSpec(name="customer", parameters=NUMBER, effect="read", approval="never"),
        ToolSpec(name="dossier", parameters=NUMBER, effect="read", approval="never", scopes=("staff",)),
        ToolSpec(name="screen", parameters={}, effect="read", approval="never"),
        ToolSpec(name="redact", parameters={}, effect="read", approval="never"),
    ),
}


class Table:
    def __init__(self, **agent):
        self.agent = Agent.model_validate({"instructions": "Help.", "tools": ["shop.*"], **agent})
        self.world = World(
            now=1_800_000_000,
            seed="",
            user_id="ada",
            agents={self.agent.version: self.agent},
            toolsets=TOOLS,
            default_model="m",
        )
        self.state = State()
        self.log = []
        self.model_takes = None
        self.notes = {}
        self._remembered = {}

    def change(self, **world):
        self.world = replace(self.world, **world)

    def take(self, happened):
        draft = decide(self.state, happened, replace(self.world, seed=f"{self.world.seed}{len(self.log)}"))
        # Through JSON, as if the process had restarted.
        self.state = State.model_validate_json(draft.state.model_dump_json(exclude_none=True))
        self.log += [e.ENTRY.validate_json(entry.model_dump_json()) for entry in draft.entries]
        self.keep(draft)
        return draft.entries

    def keep(self, draft):
        """For a table that stores more than its log."""

    def request(self, run_id=None, caller=None, **fields):
        fields = {"seen_head": self.state.head, "thread": THREAD, **fields}
        run_id = run_id or f"run{len(self.log)}"
        request = StartRun(run_id=run_id, agent="agent", caller=caller or Caller(), accept_by=0, **fields)
        run_is_known = any(entry.run_id == run_id for entry in self.of(e.RunOpening))
        messages = {entry.message_id: entry.turn for entry in self.log if hasattr(entry, "message_id")}
        first = first_turn_to_redo(request, messages, self.state)
        later = sorted(
            (it for it in self.log if first and it.turn >= first), key=lambda it: (it.turn, it.seq)
        )
        return self.take(Requested(request, self.agent, run_is_known, messages, later))

    def say(self, text="hello", **fields):
        return self.request(messages=(UserMessage(id=f"m{len(self.log)}", text=text),), **fields)

    def decide_on(self, call_id, approved=True, **fields):
        return self.request(decisions=(Decision(call_id=call_id, approved=approved, **fields),))

    def prompt(self):
        """Every prompt that a test builds must satisfy the strict model."""
        window, last = self.state.window, self.state.turn.number
        for first in (window.first_turn, oldest_turn_to_restore(window)):
            entries = sorted(
                (it for it in self.log if first <= it.turn <= last), key=lambda it: (it.turn, it.seq)
            )
            prompt = build_prompt(
                self.state,
                self._as_remembered(by_turn(entries)),
                self.agent,
                self.world.toolsets,
                self.model_takes,
                self.summary,
                self.notes,
            )
            if not prompt.wants_older_turns:
                break
        check_request({"model": "m", "messages": prompt.messages, "tools": prompt.tools or None})
        assert ("tool", "user") not in pairwise(message["role"] for message in prompt.messages)
        return prompt

    def _as_remembered(self, turns):
        """As a worker has them, extended since its last prompt. That must make no difference."""
        kept = []
        for turn in turns:
            old = self._remembered.get(turn.number)
            if old and turn.entries[: len(old.entries)] == old.entries:
                turn = old.extended(new) if (new := turn.entries[len(old.entries) :]) else old
            kept.append(turn)
        self._remembered = {turn.number: turn for turn in kept}
        made_for, anew = (self.agent, self.state.turn.attempt.model), [LoggedTurn(it.entries) for it in turns]
        assert conversation_of(kept, *made_for) == conversation_of(anew, *made_for)
        return kept

    def reply(self, text="", *calls, **fields):
        """A call is a name, or a name and its arguments."""
        pairs = [(call, {}) if isinstance(call, str) else call for call in calls]
        proposals = tuple(Proposal(name, a if isinstance(a, str) else json.dumps(a)) for name, a in pairs)
        prompt, attempt = self.prompt(), self.state.turn.attempt
        answer = ModelAnswered(
            attempt.id,
            Usage(model=attempt.model),
            text,
            calls=proposals,
            prompt_tokens=prompt.tokens,
            prompt_budget=prompt.budget,
            window=prompt.window,
            frontend_tools=prompt.frontend_tools,
            sources=prompt.sources,
            leaving_turn=prompt.leaving_turn,
            **fields,
        )
        return self.take(answer)

    def fail(self, fault, **fields):
        prompt = self.prompt()
        attempt_id = self.state.turn.attempt.id
        return self.take(
            ModelFailed(
                attempt_id, fault, prompt_tokens=prompt.tokens, can_shrink=prompt.can_shrink, **fields
            )
        )

    def answer(self, call_id, reply):
        """Text is a result that its tool's author has vouched for."""
        reply = Outcome(content=reply, trusted=True) if isinstance(reply, str) else reply
        return self.take(CallAnswered(thread=THREAD, call_id=call_id, reply=reply, at=0))

    def use(self, name, /, result="ok", **arguments):
        """One step with one call. Returns the call's error code, or None."""
        entries = self.reply("", (name, arguments))
        for sent in (entry for entry in entries if isinstance(entry, e.CallSent)):
            self.answer(sent.call_id, result)
        return self.of(e.CallFinished)[-1].outcome.error

    def wait(self, seconds):
        self.change(now=self.world.now + seconds)
        return self.take(Tick())

    def owed(self):
        return [
            message
            for wait in waits(self.state)
            if (message := owed(THREAD, self.state, wait, self.world.public_url))
        ]

    @property
    def summary(self):
        return summaries.in_turn(self.log, self.state.summarised)

    @property
    def due_in(self):
        due = due_at(self.state, self.world.now, lease_until=self.world.now + 6)
        return None if due is None else due - self.world.now

    @property
    def ending(self):
        ended = self.of(e.RunEnded)[-1]
        return (ended.stop and ended.stop.code) or ended.status

    def of(self, kind):
        return [entry for entry in self.log if isinstance(entry, kind)]
