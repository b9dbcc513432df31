from sureloop.testing import Call, ScriptedModel
from tests.harness.client import Chat, approve
from tests.harness.sites import PROJECT, Dev


def test_a_turn_keeps_the_version_of_the_agent_that_it_began_with(tmp_path):
    agent = tmp_path / "project" / "agents" / "cashier.yaml"
    agent.parent.mkdir(parents=True)
    agent.write_text("{instructions: The old rules., tools: [pay]}")
    with (
        ScriptedModel(Call("pay", {"cents": 5}), "Paid.", "I no longer pay.") as model,
        Dev(tmp_path, model.env, [tmp_path / "project", PROJECT]) as site,
    ):
        chat = Chat(site, "cashier")
        [interrupt] = chat.say("pay").interrupts
        agent.write_text("{instructions: The new rules.}")
        site.restart()
        assert chat.resume(approve(interrupt)).results == ["paid 5"]
        chat.say("pay again")
    assert [(r.system.split(".")[0], r.tool_names) for r in model.requests[1:]] == [
        ("The old rules", ["pay"]),
        ("The new rules", []),
    ]
