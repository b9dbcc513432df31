"""An agent's typed input is checked at the door, and reaches its tools without passing the model."""

import json

import pytest

from sureloop import Toolset
from sureloop.runtime.errors import SetupError
from sureloop.testing import Call, ToolBench
from sureloop.testing._conversation import Conversation
from sureloop_platform.agents.files import read_agent
from tests.gateway.support import problem, run_input
from tests.harness.client import Chat, approve, new_id
from tests.harness.sites import token


def seen_by_the_tool(chat, model, **fields):
    model.add(Call("show_input"))
    asked = chat.say("go", **fields)
    resumed = chat.resume(approve(asked.interrupts[0]), forwardedProps={"input": {"days": [9]}})
    return json.loads(resumed.results[0])["input"]


def test_an_input_holds_for_its_whole_turn_and_no_longer(site, model):
    chat, given = Chat(site, "typed"), {"days": [1, 2], "note": "周末"}
    assert seen_by_the_tool(chat, model, forwardedProps={"input": given}) == given
    assert all('{"days":[1,2],"note":"周末"}' in request.last_user_text for request in model.requests)
    assert seen_by_the_tool(chat, model) is None


def test_an_agent_without_a_schema_ignores_it(chat, model):
    assert chat.say("go", forwardedProps={"input": "anything"}).outcome == "success"
    assert model.requests[0].last_user_text == "go"


@pytest.mark.parametrize(
    ("given", "where"), [({}, ""), ([], ""), ({"days": [1, "2"]}, ".days[1]"), ({"days": [1] * 5000}, "")]
)
def test_an_input_that_does_not_fit_is_refused(chat, model, given, where):
    answer = chat.request("POST", "/v1/agents/typed/run", json=run_input(forwardedProps={"input": given}))
    assert problem(answer) == (422, "invalid_input", f"forwardedProps.input{where}")
    assert not model.requests


@pytest.mark.parametrize("schema", ["{type: objekt}", "{$ref: '#/nowhere'}"])
def test_a_schema_with_a_mistake_stops_start_up(schema, tmp_path):
    (tmp_path / "daily.yaml").write_text(f"instructions: Go.\ninput: {schema}")
    with pytest.raises(SetupError, match=r"daily\.yaml: `input` is not a JSON Schema"):
        read_agent(tmp_path / "daily.yaml")


def test_the_test_kit_sends_an_input(site, model):
    toolset = Toolset("typed")
    toolset.add(lambda ctx: ctx.input, name="show", effect="read")
    with ToolBench(toolset) as bench:
        assert bench.call("show", input={"days": [1]}).value == {"days": [1]}
    Conversation(site.gateways[0].url, "typed", token(new_id()), model, {}, token).send(
        "go", input={"days": [2]}
    )
    assert '{"days":[2]}' in model.requests[0].last_user_text
