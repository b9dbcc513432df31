"""Direct calls: a read for a frontend, with no model and no log. The gateway waits, and sends it again."""

from collections import OrderedDict

from sureloop.protocol.events import CallAnswered, CallDirectly, RunCall
from sureloop.protocol.topics import calls_of
from sureloop.protocol.values import ON_EXPORT, Outcome
from sureloop.runtime import clock
from sureloop_agent_loop.core.guards.breaker import ToolBreakers
from sureloop_agent_loop.core.guards.firewall import NEEDS_APPROVAL, refusal_of_direct
from sureloop_agent_loop.core.inputs import World
from sureloop_agent_loop.effects.storage import ThreadFiles
from sureloop_platform.live.port import Answered
from sureloop_platform.ports import Ports
from sureloop_platform.settings import Settings

_REMEMBERED = 10_000


class DirectCalls:
    def __init__(self, ports: Ports, breakers: ToolBreakers, settings: Settings) -> None:
        self._ports = ports
        self._breakers = breakers
        self._files = ThreadFiles(ports, settings)
        # Only for the breakers. An answer that reaches another replica is passed on all the same.
        self._sent: OrderedDict[str, tuple[str, str, float]] = OrderedDict()

    async def send(self, request: CallDirectly) -> None:
        now, thread, catalog = clock.now(), request.thread, self._ports.catalog
        if now > request.deadline:
            return
        world = World(
            now,
            "",
            thread.user_id,
            {},
            catalog.toolsets,
            offline=catalog.offline(),
            switched_off=catalog.switched_off,
            breakers=self._breakers,
        )
        resent = request.call_id in self._sent
        is_export = request.tool == ON_EXPORT and request.toolset in catalog.with_hook(ON_EXPORT)
        if not is_export and (refusal := refusal_of_direct(request, world, resent=resent)):
            self._ports.live.publish(thread.key, Answered(outcome=refusal))
            return
        if not (resent or is_export):
            self._breakers.tried(request.toolset, request.tool, thread.user_id, now)
            self._sent[request.call_id] = request.toolset, request.tool, now
            if len(self._sent) > _REMEMBERED:
                self._sent.popitem(last=False)
        call = RunCall(
            effect="read", sent_at=clock.readings(), **request.model_dump(exclude={"kind", "toolset"})
        )
        command = self._files.with_access(request.toolset, call, folder=None)
        await self._ports.bus.publish(calls_of(request.toolset), thread.key, command)

    def pass_on(self, answer: CallAnswered) -> None:
        outcome = answer.reply if isinstance(answer.reply, Outcome) else NEEDS_APPROVAL
        if (sent := self._sent.pop(answer.call_id, None)) and (outcome.fault or outcome.settles):
            toolset, tool, sent_at = sent
            user_id = answer.thread.user_id
            self._breakers.ended(
                toolset, tool, user_id, fault=outcome.fault, sent_at=sent_at, now=clock.now()
            )
        self._ports.live.publish(answer.thread.key, Answered(outcome=outcome))
