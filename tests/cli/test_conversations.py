import socket

import pytest

from sureloop.testing import Call, DevServer, Reply
from tests.cli.support import write
from tests.harness.sites import _BYTECODE

TOOLS = """\
from sureloop import Ask, Card, ToolContext, Toolset

shop = Toolset("shop")

@shop.tool(approval=lambda ctx, args: Ask(f"Pay {args['cents']}?"), scopes=["pay"])
def pay(ctx: ToolContext, cents: int) -> Card:
    return Card(type="paid.v1", data=[cents, ctx.user_id, ctx.timezone])

@shop.tool(approval="always", approver="boss")
def close() -> str:
    return "Closed."
"""
PAY = Call("pay", {"cents": 5})


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write(folder / "tools/shop.py", TOOLS)
    write(folder / "skills/tone/SKILL.md", "---\ndescription: How to speak.\n---\nKindly.")
    write(folder / "agents/brief.yaml", "{instructions: Help., tools: pay, limits: {steps: 1}}")
    # Neither the agent's own model, at a port that we keep closed, nor the developer's settings may be used.
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        model = (
            f"{{name: openai/paid, temperature: 0.5, base_url: 'http://127.0.0.1:{closed.getsockname()[1]}'}}"
        )
        write(
            folder / "agents/clerk.yaml",
            f"{{instructions: Help., tools: [pay, close, ask_user], model: {model}}}",
        )
        write(folder / ".env", "SURELOOP_LEASE_SECONDS=wrong")
        patch.chdir(folder)
        patch.setenv("SURELOOP_DATABASE_URL", "wrong")
        with DevServer(env=_BYTECODE) as server:
            yield server


def test_send_approve_and_go_on(server):
    with server.chat(
        "clerk", Reply("One moment.", PAY), "Paid.", "Bye.", user="ada", timezone="Asia/Tokyo"
    ) as chat:
        turn = chat.send("Pay.")
        assert (turn.status, turn.text, turn.cards) == ("waiting", "One moment.", [])
        assert [(c.name, c.arguments, c.question.message) for c in turn.approvals] == [
            ("pay", {"cents": 5}, "Pay 5?")
        ]
        turn = chat.approve()
        assert (turn.status, turn.text, turn.approvals) == ("completed", "Paid.", [])
        assert turn.cards[0].data == [5, "ada", "Asia/Tokyo"]
        turn = chat.send("Thanks.")
        assert (turn.text, turn.calls, chat.events[-1]["type"]) == ("Bye.", [], "RUN_FINISHED")
    request = server.model.requests[0]
    assert (request.model, request.body["temperature"]) == ("scripted", 0.5)
    assert "How to speak." in request.system


def test_questions_are_answered_or_declined(server):
    room, time = (
        Call("ask_user", {"question": "Room?", "choices": ["Red"]}),
        Call("ask_user", {"question": "When?"}),
    )
    with server.chat("clerk", Reply(room, time), "Booked.") as chat:
        turn = chat.send("Book.")
        assert ([(it.asks, it.choices) for it in turn.questions], turn.approvals) == (
            [("Room?", ["Red"]), ("When?", [])],
            [],
        )
        turn = chat.answer(None, turn.questions[1])
        assert ([it.error for it in turn.calls], len(turn.questions)) == ([None, "denied"], 1)
        assert chat.answer("Red").calls[0].value == {"answer": "Red"}
        with pytest.raises(AssertionError, match="waiting for an answer"):
            chat.answer("Blue")


def test_deny(server):
    with server.chat("clerk", PAY, "I did not.") as chat:
        chat.send("Pay.")
        assert [call.error for call in chat.deny("Too much").calls] == ["denied"]
        assert "Too much" in chat.model.requests[-1].last["content"]
        with pytest.raises(AssertionError, match="No call is waiting"):
            chat.approve()


def test_a_turn_holds_the_earlier_calls_that_it_ends(server):
    with server.chat("clerk", PAY, Call("close"), "I have asked.", "It is closed.") as chat:
        chat.send("Pay.")
        turn = chat.send("No, close it.")
        assert [(it.name, it.error, it.pending) for it in turn.calls] == [
            ("pay", "denied", False),
            ("close", None, True),
        ]
        turn = chat.decide_as("manager")
    assert (turn.text, [it.content for it in turn.calls], turn.pending) == ("It is closed.", ["Closed."], [])


def test_one_of_two_is_approved_with_an_edit(server):
    with server.chat("clerk", Reply(PAY, Call("pay", {"cents": 6})), "Partly.") as chat:
        second = chat.send("Pay.").approvals[1]
        denied, edited = chat.approve(second, edit={"cents": 7}).calls
    assert (denied.error, edited.arguments, edited.card.data[0]) == ("denied", {"cents": 7}, 7)


def test_guards_show(server):
    with server.chat("brief", PAY, scopes=[]) as chat:
        turn = chat.send("Pay.")
    assert (turn.status, turn.error, turn.calls[0].error) == ("failed", "step_limit", "not_allowed")


@pytest.mark.parametrize(
    ("agent", "steps", "said"),
    [
        ("clerk", ["Hi.", "Spare."], "Unused step: 'Spare.'"),
        ("clerk", [], "There is no step"),
        ("clark", [], "no agent called clark"),
    ],
)
def test_a_conversation_that_strays_from_its_script_fails(server, agent, steps, said):
    with pytest.raises(AssertionError, match=said), server.chat(agent, *steps) as chat:
        chat.send("Hello.")


def test_a_project_that_cannot_start_says_why(tmp_path):
    write(tmp_path / "agents/a.yaml", "instructions: Help.\ntols: []")
    with pytest.raises(RuntimeError, match="`tols` is not a key"), DevServer(tmp_path, env=_BYTECODE):
        pass
