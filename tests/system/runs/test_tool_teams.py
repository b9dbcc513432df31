"""What a tool team gets from the platform: progress, direct calls and skills."""

import json

import jwt

from sureloop.testing import Call
from tests.harness.sites import HTTP


def test_progress_reaches_the_frontend_and_not_the_history(site, model, chat):
    model.add(Call("crawl"), "Done.")
    run = chat.start("crawl").wait_for("CUSTOM")
    site.open_gate(chat.user)

    [progress] = run.finish().of("CUSTOM")
    call_id = run.of("TOOL_CALL_START")[0]["toolCallId"]
    assert (progress["name"], progress["value"]) == (
        "tool_progress",
        {"toolCallId": call_id, "message": "Page 1 of 2", "fraction": 0.5},
    )
    chat.assert_in_step()


def call(chat, tool, arguments, **options):
    return chat.request("POST", f"/v1/tools/probe/{tool}", json=arguments, **options)


def test_a_direct_call_gives_a_card_for_its_user_and_leaves_no_thread(site, model, open_chat):
    chat = open_chat(scope="orders:read")
    for gateway in (0, 1):
        answer = call(chat, "get_order", {"id": 7, "padding": 20_000}, gateway=gateway).json()
        data = json.loads(answer["content"])["data"]
        assert (data["id"], data["user"], answer["metadata"]) == (
            7,
            chat.user,
            {"ui_schema": "order_card.v2"},
        )
    [key] = jwt.PyJWKSet.from_dict(chat.request("GET", "/.well-known/jwks.json").json()).keys
    assert jwt.decode(data["token"], key, audience="probe")["sub"] == chat.user
    assert chat.request("GET", "/v1/threads").json()["threads"] == []

    huge = call(chat, "get_order", {"id": 7, "padding": 600_000}).json()["metadata"]
    assert huge["truncated"]
    assert len(HTTP.get(huge["url"]).json()["data"]["padding"]) == 600_000


def test_a_direct_call_passes_the_firewall(site, model, open_chat):
    chat = open_chat(scope="orders:read")
    refusals = [
        (chat, "no_such", {}, 404, "unknown_tool", "GET /v1/tools"),
        (chat, "add", {"a": 1, "b": 2}, 403, "not_allowed", "direct=True"),
        (chat, "save", {}, 403, "not_allowed", "direct=True"),
        (chat.other_device(scope=""), "get_order", {"id": 7}, 403, "not_allowed", "orders:read"),
        (chat, "get_order", {"id": "seven"}, 422, "invalid_arguments", "id"),
        (chat, "get_order", {"id": 7, "user_id": "ada"}, 422, "invalid_arguments", "user_id"),
        (chat, "get_order", [7], 422, "invalid_input", "one JSON object"),
        (chat, "get_order", {"id": 13}, 403, "not_allowed", "needs approval"),
        (chat, "get_order", {"id": 0}, 422, "tool_failed", "There is no such order."),
        (chat, "get_order", {"id": -1}, 502, "tool_failed", "The tool failed."),
    ]
    for caller, tool, arguments, status, code, words in refusals:
        problem = call(caller, tool, arguments).json()
        assert (problem["status"], problem["code"]) == (status, code), (tool, arguments)
        assert words in problem["detail"]
    assert site.effects(chat.user) == []
    assert HTTP.post(f"{site.gateways[0].url}/v1/tools/probe/get_order", json={"id": 7}).status_code == 401


def test_a_skill_is_listed_in_the_prompt_and_loaded_on_request(model, open_chat):
    chat = open_chat("skilled")
    loads = [
        {"name": "refund"},
        {"name": "refunds"},
        {"name": "refunds", "file": "references/limits.md"},
        {"name": "refunds", "file": "../../agents/probe.yaml"},
    ]
    model.add(*(Call("load_skill", arguments) for arguments in loads), "Done.")
    run = chat.say("refund my order")

    first, last = model.requests[0].messages, model.requests[-1].messages
    assert "- refunds: How to refund an order." in first[0]["content"]
    assert "Check the order" not in json.dumps(first)
    unknown, body, limits, outside = (message["content"] for message in last if message["role"] == "tool")
    assert "The skills are: refunds." in unknown
    assert body.startswith("Check the order first.")
    assert limits == "At most 500 cents.\n"
    assert "is not a file of refunds" in outside
    assert run.results[1] == "Loaded refunds/SKILL.md."
