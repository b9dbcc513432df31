"""The main job for the default model of each key, against a stand-in with that provider's rules."""

import json

import pytest
import yaml

from sureloop.testing import Call, Reply, ScriptedModel, Thought
from sureloop_cli.project.folders import BUNDLED
from sureloop_cli.serve.models import PROVIDER_MODELS
from tests.harness.client import Chat, approve
from tests.harness.sites import Cluster, Dev

BOOKINGS = [Call("create_calendar_event", {"title": "Sam", "start_at": f"tomorrow at {n}pm"}) for n in (3, 5)]


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


def provider_variables(model, key):
    """What a user exports. Only the address is added, under the name that the provider's clients read."""
    return {key: f"the-{key}", key.replace("_KEY", "_BASE"): model.url_for(PROVIDER_MODELS[key])}


def do_the_main_job(chat, model, key):
    model.reset()
    model.add(Reply(Thought("Two bookings."), *BOOKINGS), Reply(Thought("Both are made."), "Booked."))
    asking = chat.say("Book Sam tomorrow at 3pm and at 5pm.")
    assert chat.resume(*map(approve, asking.interrupts)).text == "Booked."
    model.add(Reply(Thought("Look."), Call("list_calendar_events")), "Two meetings.")
    listing = chat.say("What is coming up?")
    assert (listing.text, len(json.loads(listing.results[0])["data"]["events"])) == ("Two meetings.", 2)
    model.verify()
    assert {request.model for request in model.requests} == {PROVIDER_MODELS[key].partition("/")[2]}
    assert all(f"the-{key}" in str(dict(request.headers)) for request in model.requests)
    [usage] = listing.events[-1]["usage"]
    assert usage["inputTokens"] > 0
    assert bool(usage.get("cachedInputTokens")) == (key == "ANTHROPIC_API_KEY")


@pytest.mark.parametrize("key", PROVIDER_MODELS)
def test_under_dev_with_only_that_key_set(model, key, tmp_path):
    with Dev(tmp_path, provider_variables(model, key), projects=()) as site:
        do_the_main_job(Chat(site, "assistant"), model, key)


@pytest.mark.thorough
def test_on_a_cluster_with_a_temperature_and_a_limit_on_tokens(model, kafka, postgres, redis, tmp_path):
    assistant = yaml.safe_load((BUNDLED / "agents/assistant.yaml").read_text())
    (tmp_path / "agents").mkdir()
    env = {"SURELOOP_MODEL": PROVIDER_MODELS["OPENAI_API_KEY"]}
    for key, name in PROVIDER_MODELS.items():
        env |= provider_variables(model, key)
        agent = assistant | {"model": {"name": name, "temperature": 0.2, "max_tokens": 2000}}
        (tmp_path / f"agents/{key.lower()}.yaml").write_text(yaml.safe_dump(agent))
    with Cluster(tmp_path, env, kafka, postgres, redis, (BUNDLED, tmp_path), replicas=1, runners=0) as site:
        for key in PROVIDER_MODELS:
            do_the_main_job(Chat(site, key.lower()), model, key)
