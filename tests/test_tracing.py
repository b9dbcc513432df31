import asyncio
import json

from sureloop.bus.kafka_readers import read_topic
from sureloop.testing import Call, ScriptedModel
from sureloop.tracing import traceparent_from
from tests.harness.client import Chat
from tests.harness.sites import PROJECT, Cluster
from tests.harness.waiting import until

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_a_missing_or_broken_header_begins_a_new_trace():
    begun = [traceparent_from(header) for header in (None, "nonsense", "00-" + "0" * 32 + TRACEPARENT[35:])]
    assert len(set(begun)) == 3
    assert [traceparent_from(header) for header in begun] == begun


def test_every_event_of_a_run_carries_its_callers_trace(tmp_path, kafka, postgres, redis):
    with (
        ScriptedModel(Call("ping"), "Pong.") as model,
        Cluster(tmp_path, model.env, kafka, postgres, redis, [PROJECT], replicas=1) as site,
    ):
        Chat(site, "probe").say("ping", headers={"traceparent": TRACEPARENT})
        for topic in ("requests", "tools.probe.calls", "results", "lifecycle"):
            name = site.env["SURELOOP_KAFKA_PREFIX"] + topic
            events = until(lambda name=name: asyncio.run(read_topic([kafka.servers], name)))
            assert {json.loads(event)["traceparent"] for event in events} == {TRACEPARENT}
