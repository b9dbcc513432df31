import asyncio
from unittest import mock

from sureloop_agent_loop.effects.providers import Providers
from sureloop_agent_loop.effects.summariser import Summariser
from sureloop_agent_loop.models.port import Finished, ModelError, Text
from sureloop_platform.settings import Settings
from tests.agent_loop.core.long_threads import Chat
from tests.agent_loop.core.table import THREAD


async def summarise(stream):
    chat, reports, settings = Chat(), asyncio.Queue(), Settings(model="openai/any")
    chat.tell_until_due()

    async def turns(_, first, last):
        return sorted((it for it in chat.log if first <= it.turn <= last), key=lambda it: it.turn)

    providers = Providers(mock.Mock(stream=stream, context_tokens=lambda *_: None), settings)
    summariser = Summariser(mock.Mock(turns=turns), providers, lambda _, it: reports.put(it), settings)
    summariser.start(THREAD, chat.state, begun := chat.state.summarising, chat.agent)
    return begun, await reports.get()


async def test_a_model_that_takes_less_than_we_knew_is_given_fewer_turns():
    async def stream(request):
        if "#3 " in request.messages[-1]["content"]:
            raise ModelError("context_length", "Too long.")
        yield Text("Gist.")
        yield Finished("stop")

    begun, report = await summarise(stream)
    assert (report.fault, report.text) == (None, "Gist.")
    assert 0 < report.last_turn < 3 <= begun.last_turn


async def test_one_that_breaks_off_is_paid_for_and_not_kept():
    async def stream(request):
        yield Text("Half")
        raise ModelError("cut", "It broke.")

    _, report = await summarise(stream)
    assert (report.fault, report.tokens > 1000) == ("cut", True)
