"""Whatever a tool returns becomes text that can be stored, sent and read."""

import itertools
import json
import subprocess
import sys
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from sureloop import Ask, Card, File, Link, Message, Result
from sureloop.protocol.events import MAX_EVENT_BYTES
from sureloop.protocol.text import parse_json
from sureloop.protocol.values import Outcome
from sureloop.tools.runner.files import Files
from sureloop.tools.runner.results import outcome_of, question_of


class Order(BaseModel):
    order_id: int = Field(default=7, serialization_alias="orderId")
    note: Any = None
    cost: int = Field(default=3, exclude=True)


@dataclass
class Box:
    content: Any


class Legacy:
    def to_dict(self):
        return {"day": date(2026, 3, 8)}


class Broken:
    def to_dict(self):
        raise RuntimeError("hunter2")


class Client:
    def __repr__(self):
        return "Client(password='hunter2')"


def cleaned(value):
    return parse_json(outcome_of([value]).content)[0]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Order(note={1}), {"orderId": 7, "note": [1]}),
        (Box(Legacy()), {"content": {"day": "2026-03-08"}}),
        (namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
        (datetime(2026, 3, 8, 15, tzinfo=UTC), "2026-03-08T15:00:00Z"),
        (timedelta(hours=1), "PT1H"),
        (Decimal("0.10"), "0.10"),
        (Enum("Size", {"BIG": "big"}).BIG, "big"),
        (UUID(int=0), "00000000-0000-0000-0000-000000000000"),
        ({10, 9, 2}, [2, 9, 10]),
        ({1, "a", None}, ["a", 1, None]),
        ({1: "a", None: "b", date(2026, 3, 8): "c"}, {"1": "a", "null": "b", "2026-03-08": "c"}),
        ([float("nan"), float("inf"), Decimal("NaN")], [None] * 3),
        ("a\x00b\ud800", "ab\ufffd"),
        (b"\xff\x00", "<2 bytes>"),
        (np.zeros((2, 3)), "<array of float64, shape (2, 3)>"),
        ([np.int64(1), np.float32("nan"), np.bool_(True), np.array(2.5)], [1, None, True, 2.5]),
        (Broken(), "<Broken>"),
        ([Client(), OSError("hunter2")], ["<Client>", "<OSError>"]),
        (Order(note=SecretStr("hunter2")), {"orderId": 7, "note": "**********"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_becomes_plain_json(value, expected):
    assert cleaned(value) == expected


def test_the_sdk_does_not_import_numpy():
    code = "import sys, sureloop.tools.runner.results; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_cycle_is_cut_but_a_shared_part_is_not():
    shared, box, order = [1], Box(None), Order()
    box.content = [box, shared, shared]
    order.note = order
    assert cleaned(box) == {"content": ["<cycle>", [1], [1]]}
    assert "<cycle>" in outcome_of(order).content
    assert "cost" not in outcome_of(order).content


def test_deep_nesting_is_cut_to_what_readers_accept():
    nested = []
    for _ in range(5000):
        nested = [nested]
    assert "nested too deeply" in str(cleaned(nested))


def test_a_result_without_end_is_cut(monkeypatch):
    monkeypatch.setattr("sureloop.tools.runner.results._MAX_VALUES", 50_000)
    doubled = [0]
    for _ in range(50):
        doubled = [doubled, doubled]
    for endless in (doubled, (itertools.repeat(0) for _ in itertools.count())):
        assert json.loads(outcome_of(endless).content)["truncated"]


def test_text_stays_text_and_the_model_may_get_its_own():
    assert outcome_of("会议") == Outcome(content="会议")
    assert outcome_of(Result([1], for_model="one row")) == Outcome(content="[1]", for_model="one row")


def test_a_card_names_its_renderer():
    actions = [Link(label="Open", target="/orders/7"), Message(label="Undo", text="undo it")]
    outcome = outcome_of(Card(type="refund_card.v2", data=Box(Decimal(5)), actions=actions))
    assert outcome.card_type == "refund_card.v2"
    assert json.loads(outcome.content) == {
        "type": "refund_card.v2",
        "version": "v2",
        "data": {"content": "5"},
        "actions": [
            {"type": "link", "label": "Open", "target": "/orders/7"},
            {"type": "message", "label": "Undo", "text": "undo it"},
        ],
    }


@pytest.mark.parametrize("character", ["x", "会", '"', "\x01"])
async def test_without_storage_whatever_is_oversized_is_cut_to_fit_an_event(character):
    card = Card(type="big.v1", data=character * 400_000)
    outcome = await Files().sendable(outcome_of(Result(card, for_model=card)), None)
    assert (outcome.error, outcome.card_type) == (None, None)
    assert "succeeded" in json.loads(outcome.content)["note"]
    question = question_of(Ask(card.data, card))
    assert question.card is None
    for reply in (outcome, question):
        assert len(reply.model_dump_json().encode()) < MAX_EVENT_BYTES - 16 * 1024


HASHABLE = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    st.fractions(),
    st.binary(),
    st.datetimes(),
    st.times(),
    st.timedeltas(),
    st.text(st.sampled_from('a会🎉"\\\n\x00\ud800\udfff')),
    st.builds(object),
)
ANYTHING = st.recursive(
    HASHABLE | st.decimals() | st.builds(Broken) | st.builds(lambda: 10**5000),
    lambda inner: st.one_of(
        st.lists(inner),
        st.lists(inner).map(iter),
        st.frozensets(HASHABLE),
        st.dictionaries(HASHABLE | st.tuples(HASHABLE), inner),
        st.builds(Box, inner),
        st.builds(Order, note=inner),
        st.builds(Card, type=st.just("card.v1"), data=inner),
    ),
    max_leaves=12,
)


@settings(derandomize=True, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck))
@given(ANYTHING)
def test_anything_gives_valid_json_that_can_be_stored(value):
    outcome = outcome_of([value])
    assert parse_json(outcome.content) == json.loads(outcome.content.encode())
    assert Outcome.model_validate_json(outcome.model_dump_json()) == outcome


async def test_each_file_that_is_not_delivered_is_named_with_its_cause():
    huge = File(bytes(20 * 1024 * 1024 + 1), name="huge")
    outcome = outcome_of([huge, *(File(b"x", name=str(n)) for n in range(11))])
    sent = await Files().sendable(outcome, None)
    assert [(file.name, file.code) for file in sent.undelivered] == [
        ("huge", "file_too_large"),
        ("10", "too_many_files"),
        *((str(n), "no_storage") for n in range(10)),
    ]
