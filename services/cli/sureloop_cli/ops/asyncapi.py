"""`sureloop asyncapi`: FastStream's document of the services' traffic. Its broker never connects."""

from importlib.metadata import version
from typing import Any

from faststream.kafka import KafkaBroker
from faststream.specification import AsyncAPI

from sureloop.protocol.topics import Topic
from sureloop_cli.ops.traffic import ANY_TOOLSET, TRAFFIC
from sureloop_platform.settings import Settings

_ABOUT = (
    "The events between Sureloop's services. Each is JSON and may be delivered more than once. "
    "Readers must ignore fields that they do not know."
)


def asyncapi_document(settings: Settings) -> dict[str, Any]:
    broker = KafkaBroker(list(settings.kafka_servers) or "localhost:9092", logger=None)
    for topic, senders, receivers in TRAFFIC:
        for action, services in (("send", senders), ("receive", receivers)):
            for service in services:
                _declare(broker, service, action, topic, settings.kafka_prefix + topic.name)
    generator = AsyncAPI(broker, title="Sureloop", version=version("sureloop"), description=_ABOUT)
    document: dict[str, Any] = generator.to_specification().to_jsonable()
    for channel in document["channels"].values():
        if ANY_TOOLSET in channel["address"]:
            channel["parameters"] = {"toolset": {"description": "The toolset's name."}}
    return document


def _declare(broker: KafkaBroker, service: str, action: str, topic: Topic[Any], address: str) -> None:
    name = topic.name.replace(f".{ANY_TOOLSET}", "")
    title = f"{service}.{action}s.{name}"
    description = f"The {service} service {action}s these."
    # A TypeAdapter has no public way to give its type back.
    events = topic.events._type
    if action == "send":
        broker.publisher(address, schema=events, title=title, description=description)
        return

    async def receive(event: Any) -> None:
        """FastStream reads a subscriber's payload from its signature."""

    receive.__annotations__["event"] = events
    broker.subscriber(address, title=title, description=description)(receive)
