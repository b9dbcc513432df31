"""Downloads from a stand-in hub. Its files are no model, so a download that succeeds fails to convert."""

import re

import pytest

from tests.cli.local_model.hub import WEIGHTS
from tests.cli.local_model.support import SMALL, until

HALF_DONE = r"still downloading \((45|4[6-9]|50)% done\)\. Try again"


def stalled_half_way(hub, start):
    hub.flowing.clear()
    model = start()
    until(lambda: hub.weights_asked_from and model.said("%") and re.search(HALF_DONE, model.refusal()))
    return model


def test_a_failed_download_says_why_and_how_to_set_a_model(hub, start):
    hub.status = 404
    message = start().failure()
    assert f"{SMALL}, could not be downloaded from {hub.url}" in message
    assert "404" in message
    assert "DASHSCOPE_API_KEY or OPENAI_API_KEY" in message


def test_a_download_states_its_size_first_and_refuses_runs_with_its_progress(hub, start):
    model = stalled_half_way(hub, start)
    assert f"{SMALL} (2 MB, once)" in model.lines[0]
    assert "of 2 MB" in model.lines[1]


@pytest.mark.parametrize("honour_ranges", [True, False])
def test_an_interrupted_download_carries_on_in_the_next_process(hub, start, honour_ranges):
    stalled_half_way(hub, start).close()
    hub.honour_ranges = honour_ranges
    hub.flowing.set()
    model = start()
    model.failure()
    assert model.said("Resuming from")
    assert hub.weights_asked_from[1] > len(WEIGHTS) * 0.4
    assert model.said("Converting")


def test_a_dropped_connection_is_resumed(hub, start):
    hub.hang_up_once = True
    model = start()
    model.failure()
    assert hub.weights_asked_from == [0, len(WEIGHTS) // 2]
    assert model.said("Converting")


def test_a_failed_conversion_leaves_no_model(hub, start, models):
    assert "could not start" in start().failure()
    assert not list(models.glob("*.gguf"))


def test_a_damaged_download_is_thrown_away(hub, start, models):
    hub.corrupt = True
    assert "did not match its checksum" in start().failure()
    assert not list(models.rglob("*.safetensors"))


def test_nothing_is_downloaded_without_room_for_it(hub, start):
    hub.claimed_size = 10**17
    assert "of free disk" in start().failure()
    assert not hub.weights_asked_from


def test_a_second_process_follows_the_first_and_takes_over_if_it_ends(hub, start):
    first = stalled_half_way(hub, start)
    second = start()
    until(lambda: second.said("Waiting for another"))
    assert re.search(HALF_DONE, second.refusal())
    assert hub.weights_asked_from == [0]
    first.close()
    until(lambda: second.said("Resuming from"))
