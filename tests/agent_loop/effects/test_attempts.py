from unittest import mock

from sureloop_agent_loop.core.inputs import PartialReply
from sureloop_agent_loop.core.prompt.turns import by_turn
from sureloop_agent_loop.effects.attempts import Attempts
from sureloop_platform.live.memory import MemoryLive
from sureloop_platform.live.port import Delta
from sureloop_platform.settings import Settings
from sureloop_platform.thread.formats import Unreadable
from tests.agent_loop.core.table import THREAD, Table


async def test_another_workers_attempt_is_estimated_and_can_be_ended_even_if_its_prompt_cannot_be_built():
    t, live = Table(), MemoryLive()
    t.say()
    live.publish(THREAD.key, Delta(attempt_id=t.state.turn.attempt.id, part="text", offset=0, text="Half"))
    ports = mock.Mock(live=live, **{"catalog.toolsets": t.world.toolsets})
    cache = mock.Mock(window=mock.AsyncMock(side_effect=[by_turn(t.log), Unreadable()]))
    attempts = Attempts(ports, cache, mock.Mock(context_tokens=lambda *_: None), None, Settings())
    assert (await attempts.progress(THREAD, t.state, t.agent)).input_tokens == t.prompt().tokens
    assert await attempts.progress(THREAD, t.state, t.agent) == PartialReply("Half")
