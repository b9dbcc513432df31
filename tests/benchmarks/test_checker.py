"""A run counts only if its output is exactly right."""

import asyncio
import json

import pytest

from benchmarks.load import Endpoint, drive
from benchmarks.workload import Question, WrongOutput, check_answer, check_waiting, events_of

QUESTION = Question(2, 3)
WORDS = ["5", *(f" word{number}" for number in range(2, 51))]
STARTED, FINISHED = {"type": "RUN_STARTED"}, {"type": "RUN_FINISHED"}
INTERRUPTED = FINISHED | {"outcome": {"type": "interrupt"}}


def call(name="add", arguments=('{"a": 2,', '"b":3}')):
    pieces = [{"type": "TOOL_CALL_ARGS", "delta": piece} for piece in arguments]
    return [{"type": "TOOL_CALL_START", "toolCallName": name}, *pieces]


def result(content="5"):
    return {"type": "TOOL_CALL_RESULT", "content": content}


def text(words=WORDS):
    return [{"type": "TEXT_MESSAGE_CONTENT", "delta": word} for word in words]


@pytest.mark.parametrize("words", [WORDS, ["".join(WORDS)]], ids=["apart", "joined"])
def test_a_right_run_counts_however_its_words_are_grouped(words):
    events = [STARTED, {"type": "STEP_STARTED"}, *call(), result(), *text(words), FINISHED]
    stream = "".join(f": alive\r\n\r\nid: 1\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events)
    assert events_of(stream.encode()) == events
    check_answer(QUESTION, events)


@pytest.mark.parametrize(
    ("events", "complaint"),
    [
        ([], "did not start"),
        ([STARTED, *call(), result(), *text()], "did not start and then finish"),
        ([STARTED, *call(), result(), *text(), {"type": "RUN_ERROR"}], "RUN_ERROR"),
        ([STARTED, *call(), result(), *text(), FINISHED, FINISHED], "once each"),
        ([STARTED, *call(), result(), FINISHED, *text()], "then finish"),
        ([STARTED, *call(), result(), *text(), INTERRUPTED], "The outcome"),
        ([STARTED, result(), *text(), FINISHED], "tools called"),
        ([STARTED, *call(), *call(), result(), *text(), FINISHED], "tools called"),
        ([STARTED, *call(arguments=['{"a":2,"b":4}']), result(), *text(), FINISHED], "The arguments"),
        ([STARTED, *call(arguments=['{"a":2']), result(), *text(), FINISHED], "not JSON"),
        ([STARTED, *call(), result("6"), *text(), FINISHED], "results"),
        ([STARTED, *call(), *text(), result(), FINISHED], "before the result"),
        ([STARTED, *call(), result(), *text(WORDS[:-1]), FINISHED], "The answer"),
        ([STARTED, *call(), result(), *text([*WORDS, WORDS[-1]]), FINISHED], "The answer"),
        ([STARTED, *call(), result(), *text(sorted(WORDS)), FINISHED], "The answer"),
    ],
)
def test_a_wrong_run_does_not_count(events, complaint):
    with pytest.raises(WrongOutput, match=complaint):
        check_answer(QUESTION, events)


def test_a_thread_counts_as_waiting_only_if_its_tool_has_not_run():
    check_waiting(QUESTION, [STARTED, *call("pay"), INTERRUPTED])
    with pytest.raises(WrongOutput, match="results"):
        check_waiting(QUESTION, [STARTED, *call("pay"), result(), INTERRUPTED])
    with pytest.raises(WrongOutput, match="outcome"):
        check_waiting(QUESTION, [STARTED, *call("pay"), FINISHED])


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        (b"HTTP/1.1 429 Slow down\r\nContent-Length: 0\r\n\r\n", "HTTP 429"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ndata: {", "not JSON"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ndata: {}", "closed the connection"),
    ],
)
async def test_the_load_generator_counts_a_bad_response_as_a_failure(response, complaint):
    async def answer(reader, writer):
        await reader.readuntil(b'"forwardedProps":{}}')
        writer.write(response)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        tally = await drive(Endpoint(server.sockets[0].getsockname()[1], "/"), 2, runs=2)
    assert (tally.runs, [complaint in failure for failure in tally.failures]) == (0, [True, True])
