"""Where a trigger's webhooks arrive. Their signature is the only credential."""

import os
import time

from fastapi import APIRouter, Request
from standardwebhooks import Webhook, WebhookVerificationError

from sureloop.protocol.events import OpenRun
from sureloop.protocol.values import Thread
from sureloop_gateway.auth import verifies_tokens
from sureloop_gateway.body import Wire
from sureloop_gateway.gateway import Gateway, promptly
from sureloop_gateway.routes.dependencies import TheGateway
from sureloop_gateway.runs.submission import COMMIT_SECONDS, publish_by
from sureloop_gateway.stream.feed import Feed
from sureloop_platform import metrics
from sureloop_platform.http.allowance import allowance_of
from sureloop_platform.http.problems import Problem, unavailable
from sureloop_platform.http.requests import read_body
from sureloop_platform.triggers.causes import MAX_PAYLOAD_BYTES, Cause, Code, Refusal, cause_of, triggers_of
from sureloop_platform.triggers.requests import opened_in, request_for
from sureloop_platform.users.tenancy import Tenancy

router = APIRouter(tags=["triggers"])

_STATUSES: dict[Code, int] = {
    "body_too_large": 413,
    "malformed_json": 400,
    "invalid_input": 422,
    "suspended": 403,
    "being_erased": 409,
    "run_id_taken": 409,
    "busy": 409,
    "queue_full": 429,
}
_ANY_JSON = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}


class Triggered(Wire):
    thread_id: str
    run_id: str


@router.post("/v1/triggers/{name}", status_code=202, openapi_extra=_ANY_JSON)
async def trigger_run(name: str, request: Request, gateway: TheGateway) -> Triggered:
    """Sign it as a Standard Webhook. 202 once its run is stored, and the same for a repeat."""
    agent, trigger = triggers_of(gateway.agents).get(name, ("", None))
    if trigger is None or trigger.secret_env is None:
        raise Problem(404, "trigger_not_found", "No trigger takes webhooks under this name.", field="name")
    too_large = Problem(413, "body_too_large", "A payload may hold 64 KiB at most.", field="body")
    body = await read_body(request, MAX_PAYLOAD_BYTES, too_large)
    _verify(body, dict(request.headers), os.environ.get(trigger.secret_env, ""))
    # Only now, so that a stranger can take none of the sender's places.
    allowance_of(request).admit(f"\0{name}")
    tenancy = Tenancy.of(gateway.settings) if verifies_tokens(gateway.settings) else Tenancy()
    try:
        cause = cause_of(agent, trigger, body, request.headers["webhook-id"], tenancy)
        thread = await _open(gateway, cause, request.headers.get("traceparent"))
    except Refusal as it:
        metrics.TRIGGER_EVENTS.labels(name, "refused").inc()
        again = {"Retry-After": "2"} if it.passes else None
        raise Problem(_STATUSES[it.code], it.code, str(it), field=it.field or "body", headers=again) from None
    return Triggered(thread_id=thread.id, run_id=cause.run_id)


def _verify(body: bytes, headers: dict[str, str], secrets: str) -> None:
    reason = "The trigger has no secret"
    for secret in secrets.split():
        try:
            Webhook(secret).verify(body, headers, json_parse=False)
        except WebhookVerificationError as error:
            reason = str(error)
        except (ValueError, OverflowError):
            reason = "A header is unreadable"
        else:
            return
    challenge = {"WWW-Authenticate": "Webhook-Signature"}
    raise Problem(401, "invalid_signature", f"{reason}.", field="webhook-signature", headers=challenge)


async def _open(gateway: Gateway, cause: Cause, traceparent: str | None) -> Thread:
    async with promptly():
        found = await request_for(gateway.ports, gateway.settings, cause, traceparent)
    thread = await _submit(gateway, cause, found) if isinstance(found, OpenRun) else found
    metrics.TRIGGER_EVENTS.labels(cause.trigger.name, "repeated" if thread is found else "opened").inc()
    return thread


async def _submit(gateway: Gateway, cause: Cause, request: OpenRun) -> Thread:
    ports, thread = gateway.ports, cause.thread
    give_up_at = time.monotonic() + gateway.settings.accept_seconds + COMMIT_SECONDS
    with ports.live.follow(thread.key) as queue:
        await ports.live.listening(thread.key)
        feed = Feed(ports, thread, queue)
        async with promptly():
            feed.start_after((await ports.log.head(thread)).state.head, caught_up=True)
        await publish_by(ports, request, give_up_at)
        while (left := give_up_at - time.monotonic()) > 0:
            item = await feed.next(left)
            if item is None or getattr(item, "run_id", None) == cause.run_id:
                async with promptly():
                    if opened := await opened_in(ports, cause):
                        return opened
    # It says why, if the thread or its user has changed meanwhile.
    async with promptly():
        if isinstance(found := await request_for(ports, gateway.settings, cause), Thread):
            return found
    raise unavailable("No agent loop has taken this yet. Send it again.")
