"""Asking Kafka what our ACLs allow, without trying it. aiokafka stops at a version that cannot ask."""

from collections.abc import Sequence
from dataclasses import dataclass

from aiokafka import errors
from aiokafka.conn import AIOKafkaConnection
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.types import Array, Boolean, Int16, Int32, Schema, String

_BITS = {"Read": 3, "Write": 4}
_UNTOLD = -(2**31)
_TEXT = String("utf-8")


@dataclass(frozen=True)
class Rights:
    # A topic that we may not even describe counts as existing, with no operations.
    exists: bool
    operations: frozenset[str]


async def rights_to(broker: AIOKafkaConnection, topics: Sequence[str]) -> dict[str, Rights]:
    """Leaves out any topic of which the broker does not tell."""
    try:
        answer = await broker.send(_Metadata(topics))
    except NotImplementedError:
        return {}
    found = {}
    for code, name, _, _, bits in answer.topics:
        if code == errors.UnknownTopicOrPartitionError.errno:
            found[name] = Rights(False, frozenset())
        elif code == errors.TopicAuthorizationFailedError.errno:
            found[name] = Rights(True, frozenset())
        elif code == 0 and bits != _UNTOLD:
            found[name] = Rights(True, frozenset(word for word, bit in _BITS.items() if bits >> bit & 1))
    return found


async def is_barred_from(broker: AIOKafkaConnection, group: str) -> bool:
    answer = await broker.send(FindCoordinatorRequest(group, 0))
    return bool(answer.error_code == errors.GroupAuthorizationFailedError.errno)


def lacking(operation: str, kind: str, name: object) -> str:
    return (
        f"our Kafka user has no ACL to {operation} the {kind} {name}. "
        "Grant those in docs/operations/security.md"
    )


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 8
    _PARTITION = (
        *(("error_code", Int16), ("index", Int32), ("leader", Int32), ("leader_epoch", Int32)),
        *(("replicas", Array(Int32)), ("in_sync", Array(Int32)), ("offline", Array(Int32))),
    )
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("brokers", Array(("node_id", Int32), ("host", _TEXT), ("port", Int32), ("rack", _TEXT))),
        ("cluster_id", _TEXT),
        ("controller_id", Int32),
        (
            "topics",
            Array(
                *(("error_code", Int16), ("name", _TEXT), ("is_internal", Boolean)),
                *(("partitions", Array(*_PARTITION)), ("authorized_operations", Int32)),
            ),
        ),
        ("cluster_authorized_operations", Int32),
    )


class _Question(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION = 3, 8
    RESPONSE_TYPE = _Answer
    SCHEMA = Schema(
        ("topics", Array(_TEXT)),
        ("allow_auto_topic_creation", Boolean),
        ("include_cluster_authorized_operations", Boolean),
        ("include_topic_authorized_operations", Boolean),
    )


class _Metadata(Request[_Question]):  # type: ignore[misc]
    API_KEY = 3

    def __init__(self, topics: Sequence[str]) -> None:
        self._topics = list(topics)

    def build(self, request_struct_class: type[_Question]) -> _Question:
        return request_struct_class(self._topics, False, False, True)
