import json
import re

import pytest

from sureloop.testing import Call, HttpError, Reply, ScriptedModel, Thought
from tests.harness.sites import sureloop

LOOK_UP = Reply(Thought("Both."), Call("count_seats", {"room": "Oak"}), Call("count_seats", {"room": "Pine"}))
BOOK = Call("book_room", {"room": "Pine", "hour": 15})
UP_TO_THE_BOOKING = (LOOK_UP, "Oak has 14 and Pine 37.")


def the_number(request):
    result = [message for message in request.messages if message["role"] == "tool"][-1]
    return f"It is {json.loads(result['content'])['booking_number']:,}."


def test_an_agents_model_is_tried_with_its_parameters_and_nothing_else_is_touched(tmp_path):
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents/help.yaml").write_text("instructions: Help.\nmodel: {max_tokens: 99}\n")
    with ScriptedModel(*UP_TO_THE_BOOKING, BOOK, "Booked.", the_number, like="openai/gpt-5-mini") as model:
        env = model.env | {"SURELOOP_DATABASE_URL": f"sqlite:///{tmp_path}/real.db"}
        done = sureloop("try-model", "--agent", "help", env=env, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert [line.split()[0] for line in done.stdout.splitlines()] == ["Model:", *["ok"] * 5, "It"]
    assert "two calls in one reply" in done.stdout
    assert model.requests[0].body["max_completion_tokens"] == 99
    assert [path.name for path in tmp_path.iterdir()] == ["agents"]


@pytest.mark.parametrize(
    ("steps", "last_line"),
    [
        (
            (*UP_TO_THE_BOOKING, HttpError(400, "No field x for scripted-key")),
            "failed second turn rejected: openai/other: the provider answered 400: .*No field x for .key.",
        ),
        (("Both are large.",), "failed calls Its answer lacks 14 and 37. It said: 'Both are large.'"),
        (
            (*UP_TO_THE_BOOKING, Call("book_room", {"room": "Oak", "hour": 3}), "Booked."),
            "failed approval .*oak",
        ),
    ],
    ids=["the provider refuses", "no call is made", "the wrong room"],
)
def test_the_step_that_failed_is_named_with_its_cause(tmp_path, steps, last_line):
    with ScriptedModel(*steps) as model:
        done = sureloop("try-model", "openai/other", env=model.env, cwd=tmp_path)
    assert done.returncode == 1
    assert re.match(last_line, " ".join(done.stdout.splitlines()[-1].split()))
