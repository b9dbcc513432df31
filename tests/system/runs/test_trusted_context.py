"""Claims, context tools and checks, through a real runner."""

import json

from sureloop.testing import Call, Reply

CARD = "4242424242424242"
CLAIMS = {"org_id": "acme & co", "tier": "gold", "org": {"name": "Acme"}, "email": "not passed on"}


def test_tools_get_the_claims_and_the_model_only_those_that_are_listed(open_chat, model):
    chat = open_chat("careful", claims=CLAIMS)
    model.add("Hello.")
    run = chat.say("Hi.")
    system, asked = (message["content"] for message in model.requests[-1].messages)
    assert '{"tier":"gold"}' in system
    assert "Acme" not in system
    assert json.loads(asked.partition("[Data from customer: ")[2].partition("]\n")[0]) == {
        "user": f"sureloop:acme%20%26%20co:{chat.user}",
        "tenant": "acme & co",
        "claims": {"tier": "gold", "org.name": "Acme"},
    }
    assert "Acme" not in json.dumps([run.events, chat.history(), chat.get("timeline")])


def test_unchecked_text_reaches_neither_the_model_nor_the_client(open_chat, model):
    chat = open_chat("careful")
    model.add(Reply(f"I note {CARD[::-1]}.", Call("add", {"a": 1, "b": 2})), f"Yours is {CARD[::-1]}.")
    run = chat.say(f"Mine is {CARD}.")
    assert (run.outcome, run.text) == ("success", "Yours is [card].")
    assert [message.get("content") for message in chat.messages[1:]] == ["I note [card].", "3", run.text]
    assert CARD[::-1] not in json.dumps([run.events, chat.history(), chat.get("timeline")])
    assert "Mine is [card]." in model.requests[0].messages[-1]["content"]
    chat.assert_in_step()

    refused = chat.say("Something forbidden.")
    assert (refused.outcome, refused.text) == ("content_refused", "We do not discuss that.")
    model.add("A forbidden answer.")
    assert "forbidden" not in json.dumps(chat.say("Go on.").of("TEXT_MESSAGE_CONTENT"))
    prompts = json.dumps([request.messages for request in model.requests])
    assert CARD not in prompts
    assert "forbidden" not in prompts
    assert ("output_check", "refused") in chat.guards()
