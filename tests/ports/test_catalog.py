from types import SimpleNamespace

import pytest

from sureloop.catalog import Catalog
from tests.ports.support import manifest


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000)
    monkeypatch.setattr("sureloop.catalog.time", SimpleNamespace(time=lambda: clock.now))
    return clock


def hear(catalog, toolset, tool, **times):
    catalog.hear(toolset, manifest(tool, **times).model_dump_json().encode())


def tools(catalog):
    return {toolset: specs[0].name for toolset, specs in catalog.toolsets.items()}


def test_in_a_rolling_upgrade_the_newer_runner_wins_for_as_long_as_it_lives(clock):
    catalog = Catalog()
    hear(catalog, "shop", "old", started_at=1, at=clock.now)
    for _ in range(5):
        clock.now += 3
        hear(catalog, "shop", "new", started_at=2, at=clock.now)
        hear(catalog, "shop", "old", started_at=1, at=clock.now)
        assert tools(catalog) == {"shop": "new"}
    for _ in range(3):
        clock.now += 3
        hear(catalog, "shop", "old", started_at=1, at=clock.now)
        assert not catalog.offline()
    assert tools(catalog) == {"shop": "old"}


def test_a_silent_toolset_is_offline_but_still_known_until_it_speaks_again(clock):
    catalog = Catalog()
    hear(catalog, "shop", "refund", at=1000)
    clock.now += 14
    assert not catalog.offline()
    clock.now += 2
    hear(catalog, "shop", "refund", at=1000)  # The same record, read again, is no sign of life.
    assert (catalog.offline(), tools(catalog)) == ({"shop"}, {"shop": "refund"})
    hear(catalog, "shop", "refund", at=clock.now)
    assert not catalog.offline()


def test_a_wrong_clock_keeps_no_toolset_offline_or_alive(clock):
    catalog = Catalog()
    hear(catalog, "behind", "a", at=5)
    hear(catalog, "ahead", "b", at=9999)
    assert catalog.offline() == {"behind"}
    clock.now += 20
    hear(catalog, "behind", "a", at=25)
    assert catalog.offline() == {"ahead"}


@pytest.mark.parametrize(
    "body", [b"", b"\xff", b"[]", manifest("good").model_dump_json().replace("good", "no good").encode()]
)
def test_a_bad_manifest_changes_nothing(clock, body, caplog):
    catalog = Catalog()
    hear(catalog, "shop", "refund", at=clock.now)
    catalog.hear("shop", body)
    catalog.hear("broken", body)
    assert (tools(catalog), catalog.offline()) == ({"shop": "refund"}, set())
    assert "bad manifest of toolset broken" in caplog.text
