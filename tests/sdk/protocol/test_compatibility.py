import json
from typing import Annotated, Any, Literal

import pytest
from pydantic import ConfigDict, Field, TypeAdapter, create_model

from sureloop.protocol.record import Record
from tests.sdk.protocol.baseline import ADVICE, BASELINE, refresh
from tests.sdk.protocol.compatibility import breaks
from tests.sdk.protocol.shapes import WithoutProse, current_shapes


def test_events_and_stored_data_still_fit_the_baseline():
    broken = breaks(json.loads(BASELINE.read_text()), current_shapes())
    assert not broken, "\n".join([*broken, ADVICE])


def test_every_real_field_is_guarded():
    """Each record of the baseline loses a field in turn, however deep it lies."""
    old = json.loads(BASELINE.read_text())
    tried = 0
    for name, schema in json.loads(BASELINE.read_text()).items():
        for record in (schema, *schema.get("$defs", {}).values()):
            if fields := record.get("properties"):
                field, described = fields.popitem()
                assert breaks({name: old[name]}, {name: schema}), (name, field)
                fields[field] = described
                tried += 1
    assert tried > 50


def event(kind, name="Event", **fields):
    return create_model(name, __base__=Record, kind=(Literal[kind], kind), **fields)


def either(*events):
    return Annotated[events[0] | events[1], Field(discriminator="kind")]


def shapes(kind):
    return {"topic": TypeAdapter(kind).json_schema(schema_generator=WithoutProse)}


def bounded(kind, **bounds):
    return Annotated[kind, Field(**bounds)]


def changed_field(before, after):
    """Deep inside an event, which is one of a union."""

    def topic(field):
        part = create_model("Part", __base__=Record, x=field)
        return shapes(either(event("a", parts=tuple[part, ...] | None), event("b", "Other")))

    return breaks(topic(before), topic(after))


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (str, int, "type changed from string to integer"),
        (int, float, "type changed"),
        (str | None, str, "type changed"),
        (str, str | None, "type changed"),
        (str, Any, "type changed"),
        (Any, str, "type changed"),
        (list[str], list[int], "type changed"),
        (tuple[str, int], tuple[str, str], "type changed"),
        (dict[str, Any], dict[str, int], "type changed"),
        (Literal["a", "b"], Literal["a"], "no longer takes ['b']"),
        (Literal["a", "b"] | None, Literal["a", "c"] | None, "no longer takes ['b']"),
        (Literal[1], Literal[2], "no longer takes [1]"),
        (str, Literal["a", "b"], "now takes only"),
        (str, bounded(str, max_length=5), "maxLength was narrowed"),
        (bounded(int, le=9), bounded(int, le=8), "maximum was narrowed"),
        (bounded(int, ge=0), bounded(int, ge=1), "minimum was narrowed"),
        (bounded(float, ge=0), bounded(float, gt=0), "exclusiveMinimum was narrowed"),
        (list[int], bounded(list[int], min_length=1), "minItems was narrowed"),
        (str, bounded(str, pattern="^a"), "pattern is now"),
        ((int, 0), int, "newly required"),
        ((bool, False), (bool, True), "default changed"),
    ],
)
def test_a_field_that_changes_incompatibly_is_caught(before, after, said):
    [broken] = changed_field(before, after)
    assert broken.startswith("topic (kind a).parts[].x")
    assert said in broken


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (Literal["a"], Literal["a", "b"]),
        (Literal["a", "b"], Literal["a"] | Literal["b", "c"]),
        (Literal["a"], str),
        (bounded(int, ge=1, le=5), bounded(int, ge=0)),
        (bounded(float, gt=0), bounded(float, ge=0)),
        (bounded(str, pattern="^a"), str),
        (int, (int, 0)),
        (list[int], tuple[int, ...]),
    ],
)
def test_a_field_may_widen(before, after):
    assert changed_field(before, after) == []


A, B = event("a", x=int), event("b", "B")


class Closed(A):
    model_config = ConfigDict(extra="forbid")


@pytest.mark.parametrize(
    ("after", "said"),
    [
        (A, "topic: the kind b was removed"),
        (either(A, event("c", "B")), "topic: the kind b was removed"),
        (either(event("a"), B), "topic (kind a).x: the field was removed or renamed"),
        (either(event("a", y=(int, 0)), B), "topic (kind a).x: the field was removed or renamed"),
        (
            either(event("a", x=int, y=int), B),
            "topic (kind a).y: the field is newly required. Give it a default",
        ),
        (either(Closed, B), "topic (kind a): unknown fields are now refused"),
    ],
)
def test_an_event_that_changes_incompatibly_is_caught(after, said):
    assert breaks(shapes(either(A, B)), shapes(after)) == [said]


@pytest.mark.parametrize(
    "after", [either(A, B), event("a", x=int, y=(str, "")), event("a", "Renamed", x=int)]
)
def test_kinds_and_fields_with_defaults_may_be_added(after):
    assert breaks(shapes(A), shapes(after) | {"new topic": {}}) == []


def test_a_topic_may_not_go():
    assert breaks(shapes(A), {}) == ["topic: it was removed"]


def test_a_refresh_records_additions_and_refuses_anything_else(tmp_path):
    path = tmp_path / "baseline.json"
    path.write_text(json.dumps(shapes(A)))
    refresh(path, shapes(either(A, B)))
    with pytest.raises(SystemExit, match="the kind b was removed"):
        refresh(path, shapes(A))
    assert json.loads(path.read_text()) == shapes(either(A, B))
