import asyncio
from contextlib import ExitStack

import pytest
from ag_ui import core as ag

from sureloop_gateway.stream.event_ids import EventId, Position
from sureloop_gateway.stream.sse import EventStream


def step(number):
    return EventId(Position(number)), ag.StepStartedEvent(step_name=str(number))


async def serve(events, send):
    await EventStream(events, 15, ExitStack())({}, asyncio.Event().wait, send)


async def test_events_that_are_ready_together_share_a_write_and_none_waits_for_a_later_one():
    sent = asyncio.Queue()

    async def events():
        yield step(1)
        yield step(2)
        assert (await sent.get())["status"] == 200
        assert (await sent.get())["body"].count(b"data: ") == 2
        yield step(3)

    await serve(events(), sent.put)
    assert sent.get_nowait()["body"].count(b"data: ") == 1
    assert not sent.get_nowait().get("more_body")


@pytest.mark.parametrize("failure", [LookupError, asyncio.CancelledError])
async def test_a_failure_sends_what_came_before_it_and_does_not_close_cleanly(failure):
    sent = asyncio.Queue()

    async def events():
        yield step(1)
        raise failure

    with pytest.raises(failure):
        await serve(events(), sent.put)
    _, last = (sent.get_nowait() for _ in range(sent.qsize()))
    assert (last["body"].count(b"data: "), last["more_body"]) == (1, True)


@pytest.mark.parametrize(("size", "most"), [(1, 50), (100_000, 1)])
async def test_a_client_that_reads_nothing_holds_back_its_events(size, most):
    made, stuck = [], asyncio.Event()

    async def events():
        for number in range(1000):
            made.append(number)
            yield EventId(Position(number)), ag.StepStartedEvent(step_name="a" * size)

    async def send(message):
        if "body" in message:
            await stuck.wait()

    serving = asyncio.create_task(serve(events(), send))
    for _ in range(2000):
        await asyncio.sleep(0)
    assert 0 < len(made) <= most
    stuck.set()
    await serving
    assert len(made) == 1000


@pytest.mark.parametrize("kind", [ag.TextMessageContentEvent, ag.ReasoningMessageContentEvent])
async def test_a_word_is_written_as_ag_ui_writes_it_and_never_overtakes(kind):
    sent, word = asyncio.Queue(), kind(message_id="m", delta='"é\n')

    async def events():
        yield EventId(Position(1)), word
        yield step(2)
        yield EventId(Position(3)), word

    await serve(events(), sent.put)
    body = b"".join(sent.get_nowait().get("body", b"") for _ in range(sent.qsize())).decode()
    expected = [it.model_dump_json(by_alias=True, exclude_none=True) for it in (word, step(2)[1], word)]
    assert body == "".join(f"id: {n}.0.0\ndata: {it}\n\n" for n, it in enumerate(expected, 1))
