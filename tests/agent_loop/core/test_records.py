"""What the audit and the usage table hold after each way in which a call or an attempt can end."""

import json
from dataclasses import replace

import pytest
from sqlalchemy import create_engine, select
from sqlalchemy.dialects import sqlite

from sureloop.protocol.events import CancelRun, DecideApproval, Decision, DeleteThread
from sureloop.protocol.values import Cleared, Outcome, Question
from sureloop_agent_loop.core.decide import decide
from sureloop_agent_loop.core.inputs import Barred, ModelAnswered, PartialReply
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.models.litellm_table import row_of
from sureloop_agent_loop.records import records_of
from sureloop_platform.db import tables
from sureloop_platform.db.upserts import upsert
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.values import Usage
from tests.agent_loop.core.table import THREAD, Table

PRICED, UNPRICED = "openai/gpt-4o", "openai/home-made"


class Recorded(Table):
    def __init__(self, **agent):
        super().__init__(tools=["shop.*", "office.repay"], **agent)
        self.database = create_engine("sqlite://").connect()
        tables.metadata.create_all(self.database)
        self.say()

    def take(self, happened):
        draft = decide(self.state, happened, replace(self.world, seed=str(len(self.log))))
        for table, rows in records_of(THREAD, draft).items():
            # PostgreSQL refuses a statement that changes one row twice.
            assert len({tuple(row[it.name] for it in table.primary_key) for row in rows}) == len(rows)
            self.database.execute(upsert(sqlite.insert(table), table), rows)
        return super().take(happened)

    def call(self, name, n=5):
        self.reply("", (name, {"n": n}))
        return self.of(e.ModelReplied)[-1].calls[0].id

    def approver(self, approved=True, by="bob", **fields):
        call = self.state.pending[0].call
        decision = Decision(call_id=call.id, approved=approved, question=call.phase.number, **fields)
        given = {"decision": decision, "approvals": call.approvals, "by": by, "scopes": ("boss",)}
        self.take(DecideApproval(thread=THREAD, id="d", accept_by=0, **given))

    def finish(self, text="Done.", **counts):
        attempt = self.state.turn.attempt
        self.take(ModelAnswered(attempt.id, Usage(model=attempt.model, **counts), text, prompt_tokens=70))

    @property
    def audit(self):
        rows = self.database.execute(select(tables.audit).order_by(tables.audit.c.outcome)).all()
        assert {(row.user_id, row.agent) for row in rows} <= {("ada", "agent")}
        return [(row.tool, json.loads(row.arguments).get("n"), row.decided_by, row.outcome) for row in rows]

    @property
    def usage(self):
        """By model: tokens in, out and unpriced, and the cost."""
        rows = self.database.execute(select(tables.usage)).all()
        own, tenants = (
            {
                row.model: (row.input_tokens, row.output_tokens, row.unpriced_tokens, row.cost)
                for row in rows
                if row.user_id == whose
            }
            for whose in ("ada", "")
        )
        assert own == tenants
        return own


def test_a_write_that_asks_nobody_is_audited_from_its_sending_and_a_read_is_not():
    table = Recorded()
    table.use("look")
    call = table.call("save")
    assert table.audit == [("save", 5, None, "running")]
    table.answer(call, Outcome.failure("tool_failed", "No."))
    assert table.audit == [("save", 5, None, "tool_failed")]


def asked(name):
    """Its user is asked, by the loop or by the runner."""
    table = Recorded()
    call = table.call(name)
    table.answer(call, Question(message="Sure?"))
    assert table.state.status == "waiting"
    return table, call


@pytest.mark.parametrize("name", ["pay", "tip"])
@pytest.mark.parametrize(("edit", "ran"), [(None, 5), ({"n": 9}, 9)])
def test_its_user_approves(name, edit, ran):
    table, call = asked(name)
    table.decide_on(call, edited_arguments=edit)
    table.answer(call, Cleared())
    assert table.audit == [(name, ran, "ada", "running")]
    table.answer(call, "Paid.")
    assert table.audit == [(name, ran, "ada", "ok")]


@pytest.mark.parametrize("name", ["pay", "tip"])
@pytest.mark.parametrize(
    ("end", "decider", "outcome"),
    [
        (lambda table, call: table.decide_on(call, approved=False), "ada", "denied"),
        (lambda table, _: table.wait(86_400), None, "approval_expired"),
        (lambda table, _: table.take(CancelRun(thread=THREAD, run_id="run0")), None, "cancelled"),
        (lambda table, _: table.say("Never mind."), "ada", "denied"),
        (lambda table, _: table.take(DeleteThread(thread=THREAD, epoch=0)), None, "cancelled"),
    ],
)
def test_its_user_does_not_approve(name, end, decider, outcome):
    table, call = asked(name)
    end(table, call)
    assert table.audit == [(name, 5, decider, outcome)]


def pending():
    table = Recorded()
    call = table.call("repay")
    table.reply("It is waiting.")
    assert table.audit == [("repay", 5, None, "waiting")]
    return table, call


@pytest.mark.parametrize(("edit", "ran"), [(None, 5), ({"n": 9}, 9)])
def test_an_approver_approves(edit, ran):
    table, call = pending()
    table.approver(edited_arguments=edit)
    table.answer(call, Cleared())
    assert table.audit == [("repay", ran, "bob", "running")]
    table.answer(call, "Repaid.")
    assert table.audit == [("repay", ran, "bob", "ok")]


def test_an_edit_that_is_refused_leaves_no_approval_behind():
    table, call = pending()
    table.approver(edited_arguments={"n": 9})
    table.answer(call, Question(refusal="Too much.", approvals=1))
    assert table.audit == [("repay", 5, None, "waiting")]
    table.wait(86_400)
    assert table.audit == [("repay", 5, None, "approval_expired")]


@pytest.mark.parametrize(
    ("end", "decider", "outcome"),
    [
        (lambda table: table.approver(approved=False), "bob", "denied"),
        (lambda table: table.approver(approved=False, by="ada"), None, "cancelled"),
        (lambda table: table.wait(86_400), None, "approval_expired"),
        (lambda table: [table.change(switched_off={"office.*"}), table.approver()], "bob", "unavailable"),
    ],
)
def test_a_pending_call_never_runs(end, decider, outcome):
    table, _ = pending()
    end(table)
    assert table.audit == [("repay", 5, decider, outcome)]


def test_a_users_edit_that_needs_an_approver_names_only_the_approver():
    table, call = asked("tip")
    table.decide_on(call, edited_arguments={"n": 900})
    table.answer(call, Question(message="So much?", approver="boss", approvals=1))
    assert table.audit == [("tip", 900, None, "waiting")]
    table.approver()
    table.answer(call, "Tipped.")
    assert table.audit == [("tip", 900, "bob", "ok")]


def test_a_repeat_of_a_pending_call_starts_nothing():
    table, _ = pending()
    table.say()
    table.call("repay")
    assert table.audit == [("repay", 5, None, "repeated_call"), ("repay", 5, None, "waiting")]


@pytest.mark.parametrize(
    ("name", "arguments", "outcome"),
    [
        ("refund", {"n": 5}, "not_allowed"),
        ("save", "{no JSON", "invalid_arguments"),
        ("save", "[1]", "invalid_arguments"),
    ],
)
def test_a_guard_refuses(name, arguments, outcome):
    table = Recorded()
    table.reply("", (name, arguments))
    assert [(tool, decider, ended) for tool, _, decider, ended in table.audit] == [(name, None, outcome)]


@pytest.mark.parametrize("by_approver", [False, True])
def test_a_late_result_replaces_only_the_outcome(by_approver):
    table, call = pending() if by_approver else asked("pay")
    table.approver() if by_approver else table.decide_on(call)
    [running] = table.audit
    table.wait(100)
    assert table.audit == [(*running[:3], "outcome_unknown")]
    table.answer(call, "Paid after all.")
    assert table.audit == [(*running[:3], "ok")]


def price(read, written, cached=0):
    row = row_of(PRICED)
    return pytest.approx(
        (read - cached) * row["input_cost_per_token"]
        + cached * row["cache_read_input_token_cost"]
        + written * row["output_cost_per_token"]
    )


@pytest.mark.parametrize(
    ("counts", "read", "written", "cached"),
    [
        ({"input_tokens": 1000, "output_tokens": 50, "reasoning_tokens": 20}, 1000, 50, 0),
        ({"input_tokens": 1000, "output_tokens": 50, "cached_input_tokens": 900}, 1000, 50, 900),
        ({}, 70, estimate_tokens("Done."), 0),
        ({"input_tokens": 0, "output_tokens": 0}, 70, estimate_tokens("Done."), 0),
        ({"input_tokens": 1000}, 1000, estimate_tokens("Done."), 0),
        ({"output_tokens": 50}, 70, 50, 0),
    ],
)
def test_a_reply_counts_what_the_provider_says_and_else_our_estimate(counts, read, written, cached):
    table = Recorded(model=PRICED)
    table.finish(**counts)
    assert table.usage == {PRICED: (read, written, 0, price(read, written, cached))}


def test_an_unpriced_fallback_counts_under_its_own_name_and_a_refused_request_counts_nothing():
    table = Recorded(model={"name": PRICED, "fallbacks": [UNPRICED]})
    table.change(progress=PartialReply(input_tokens=70))
    table.fail("unauthorized")
    table.finish(input_tokens=10, output_tokens=2)
    assert table.usage == {UNPRICED: (10, 2, 12, 0)}


@pytest.mark.parametrize(
    "end",
    [
        lambda table: table.fail("cut"),
        lambda table: table.take(CancelRun(thread=THREAD, run_id="run0")),
        lambda table: table.take(DeleteThread(thread=THREAD, epoch=0)),
    ],
)
@pytest.mark.parametrize(("shown", "written"), [("", 0), ("", 8), ("Half of it", 8)])
def test_an_attempt_that_is_cut_off_counts_as_far_as_it_came(end, shown, written):
    table = Recorded(model=PRICED)
    table.change(progress=PartialReply(shown, 70, written))
    end(table)
    assert table.usage == {PRICED: (70, written, 0, price(70, written))}


def test_an_empty_reply_counts_and_so_does_its_retry():
    table = Recorded(model=PRICED)
    table.finish("", input_tokens=100, output_tokens=1)
    table.wait(1)
    table.finish(input_tokens=100, output_tokens=5)
    assert table.usage == {PRICED: (200, 6, 0, price(200, 6))}


def test_an_attempt_that_a_quota_bars_counts_nothing():
    table = Recorded(model=PRICED)
    table.take(Barred(table.state.turn.attempt.id, over_quota=True))
    assert (table.ending, table.usage) == ("quota_exceeded", {})
