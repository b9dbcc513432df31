"""The JSON Schema of everything that one release writes and another reads."""

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from sureloop.protocol.values import Reply
from sureloop_cli.ops.traffic import TRAFFIC
from sureloop_platform.agents.spec import Agent
from sureloop_platform.live.port import Item
from sureloop_platform.thread.entries import Entry
from sureloop_platform.thread.state import State

STORED = {"log entry": Entry, "thread state": State, "ledger reply": Reply, "live item": Item}


class WithoutProse(GenerateJsonSchema):
    def field_title_should_be_set(self, schema):
        return False

    def model_schema(self, schema):
        return {k: v for k, v in super().model_schema(schema).items() if k not in ("title", "description")}

    def default_schema(self, schema):
        described = super().default_schema(schema)
        # A record's default is its fields' defaults, and grows with them.
        if isinstance(described.get("default"), dict) and described["default"]:
            del described["default"]
        return described


class WithoutDefaults(WithoutProse):
    """An agent is stored with every value spelt out, so a new default changes none that is stored."""

    def default_schema(self, schema):
        return self.generate_inner(schema["schema"])


def current_shapes():
    adapters = {f"topic {topic.name}": topic.events for topic, *_ in TRAFFIC}
    adapters |= {name: TypeAdapter(kind) for name, kind in STORED.items()}
    shapes = {name: adapter.json_schema(schema_generator=WithoutProse) for name, adapter in adapters.items()}
    return shapes | {"stored agent": Agent.model_json_schema(schema_generator=WithoutDefaults)}
