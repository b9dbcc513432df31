"""Reading an event's payload: whose run it opens, and where. Nothing here does I/O."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import jmespath

from sureloop.protocol.text import clean_text, dump_json, parse_json
from sureloop.protocol.values import RESERVED, Thread
from sureloop_platform.agents.spec import Agent, Trigger
from sureloop_platform.thread.ids import MAX_ID_CHARACTERS, fits_a_path
from sureloop_platform.users.ids import is_name, user_id_of
from sureloop_platform.users.tenancy import Tenancy

MAX_PAYLOAD_BYTES = 64 * 1024

Code = Literal[
    "body_too_large",
    "malformed_json",
    "invalid_input",
    "suspended",
    "being_erased",
    "run_id_taken",
    "busy",
    "queue_full",
]


class Refusal(Exception):
    """It quotes nothing of the payload. If it `passes`, the same event can be taken soon."""

    def __init__(self, code: Code, detail: str, field: str | None = None, *, passes: bool = False) -> None:
        super().__init__(detail)
        self.code, self.field, self.passes = code, field, passes


@dataclass(frozen=True)
class Cause:
    agent: str
    trigger: Trigger
    run_id: str
    thread: Thread
    tenant: str | None
    payload: str


def triggers_of(agents: Mapping[str, Agent]) -> dict[str, tuple[str, Trigger]]:
    """Each by its name, with its agent's."""
    return {trigger.name: (name, trigger) for name, agent in agents.items() for trigger in agent.triggers}


def cause_of(agent: str, trigger: Trigger, body: bytes, delivery_id: str, tenancy: Tenancy) -> Cause:
    """`delivery_id` is the event's id, unless the trigger says where to find that. Raises `Refusal`."""
    if len(body) > MAX_PAYLOAD_BYTES:
        raise Refusal("body_too_large", "A payload may hold 64 KiB at most.")
    try:
        text = body.decode("utf-8-sig")
        # Names are read as they were sent, since cleaning could make two of them one.
        payload, given = dump_json(parse_json(text)), json.loads(text)
    except ValueError as error:
        raise Refusal("malformed_json", f"This is not JSON: {error}") from None
    event_id = _find("id", trigger.id, given) if trigger.id else delivery_id
    tenant = None
    if tenancy.claim:
        if not trigger.tenant:
            raise Refusal("invalid_input", "There are tenants, so the trigger needs `tenant`.", "tenant")
        tenant = _name("tenant", trigger.tenant, given)
    owner = "" if tenant == tenancy.default_tenant else tenant or ""
    # Two tenants may each have an order 17.
    digest = hashlib.sha256(json.dumps([trigger.name, owner if trigger.id else "", event_id]).encode())
    run_id = f"trigger-{digest.hexdigest()[:32]}"
    user_id = user_id_of(owner, _name("user", trigger.user, given))
    thread_id = _thread_id(trigger.thread, given) if trigger.thread else run_id
    return Cause(agent, trigger, run_id, Thread(user_id=user_id, id=thread_id), tenant, payload)


def _find(key: str, expression: str, payload: Any) -> str:
    try:
        found = jmespath.search(expression, payload)
    except (ValueError, TypeError, ArithmeticError):
        # One of its functions was given the wrong type.
        found = None
    if type(found) not in (str, int) or found == "":
        raise _invalid(key, expression, "text or a whole number")
    return str(found)


def _name(key: str, expression: str, payload: Any) -> str:
    if not is_name(name := _find(key, expression, payload)):
        raise _invalid(key, expression, f"1 to 255 ordinary characters, which do not begin with {RESERVED}")
    return name


def _thread_id(expression: str, payload: Any) -> str:
    id_ = _find("thread", expression, payload)
    if len(id_) > MAX_ID_CHARACTERS or id_ != clean_text(id_) or not fits_a_path(id_):
        rule = f"up to {MAX_ID_CHARACTERS} characters, without / or control characters"
        raise _invalid("thread", expression, rule)
    return id_


def _invalid(key: str, expression: str, rule: str) -> Refusal:
    return Refusal("invalid_input", f"The payload's `{expression}` must be {rule}.", key)
