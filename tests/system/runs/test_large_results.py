import hashlib
import json
import re

import jwt
import pytest

from sureloop.testing import Call
from tests.harness.sites import HTTP
from tests.harness.stores import log_of, objects_of
from tests.harness.waiting import until


def read_on(**changes):
    """As a model would: by the arguments that the preview gave it."""

    def step(request):
        hint = re.search(r"call read_result with (\{.*?\})", json.dumps(request.messages).replace('\\"', '"'))
        return Call("read_result", json.loads(hint[1]) | changes)

    return step


def test_a_five_megabyte_result_is_stored_and_grows_neither_log_nor_prompt(site, model, chat):
    site.open_gate(chat.user)
    model.add("Hello.", Call("export", {"rows": 100_000}), "Exported.")
    chat.say("hello")
    before = len(log_of(chat).encode())
    [result] = chat.say("export").of("TOOL_CALL_RESULT")

    metadata = result["metadata"]
    whole = HTTP.get(metadata["url"]).content
    assert (metadata["payload_bytes"], metadata["payload_sha256"]) == (
        len(whole),
        hashlib.sha256(whole).hexdigest(),
    )
    assert (len(whole) > 5_000_000, len(json.loads(whole)), metadata["truncated"]) == (True, 100_000, True)
    assert whole.decode().startswith(result["content"])
    assert objects_of(site)[metadata["storage_path"]] == len(whole)
    assert metadata["storage_bucket"]
    assert len(log_of(chat).encode()) - before < 32_000
    assert len(json.dumps(model.requests[2].body)) - len(json.dumps(model.requests[1].body)) < 16_000
    assert "read_result" not in model.requests[1].tool_names

    model.add(
        read_on(), read_on(search="NEEDLE"), Call("read_result", {"call_id": "call_other"}), "Found it."
    )
    run = chat.say("find the needle")
    page, found, _ = run.results
    assert page.partition("\n")[2] == whole.decode()[len(result["content"]) :][:4000]
    assert ('"row":99995' in found, run.error_codes) == (True, ["invalid_arguments"])


def test_a_client_gets_a_stored_card_whole_and_the_model_reads_only_its_own_form(model, chat):
    model.add(Call("secret_card"), read_on(search="END"), read_on(search="CLIENT"), "Done.")
    run = chat.say("show")
    card, end, nothing = run.of("TOOL_CALL_RESULT")
    assert json.loads(card["content"])["data"] == "CLIENT ONLY " * 4000
    assert (card["metadata"]["ui_schema"], "truncated" in card["metadata"]) == ("big_card.v1", False)
    assert (end["content"].endswith("END"), "No match" in nothing["content"]) == (True, True)
    assert "CLIENT ONLY" not in json.dumps(model.requests[-1].body)
    chat.assert_in_step()
    assert chat.get(f"runs/{run.body['runId']}")["messages"][2]["content"] == card["content"]

    # A snapshot must not break a card that the client has rendered.
    model.add("Welcome.")
    chat.say("thanks")
    device = chat.other_device()
    device.attach().finish()
    assert device.messages[2]["content"] == card["content"]
    assert HTTP.get(device.messages[2]["metadata"]["url"]).text == card["content"]


def test_a_finish_rule_judges_the_whole_stored_result(model, open_chat):
    model.add(Call("big_audit", {"ok": False}), "Done?", Call("big_audit", {"ok": True}), "Done.")
    run = open_chat("big_audited").say("audit")
    assert (run.outcome, run.text) == ("success", "Done.")


@pytest.mark.parametrize("half", [20, pytest.param(100, marks=pytest.mark.thorough)])
def test_a_long_thread_grows_linearly_and_its_prompts_do_not(site, model, chat, half):
    def step(request):
        return (
            "Done."
            if request.last["role"] == "tool"
            else Call("echo", {"text": f"{len(model.requests):09d} ", "times": 4000})
        )

    model.respond = step
    stored_before, sizes = sum(objects_of(site).values()), []
    for _ in range(2):
        for _ in range(half):
            # Only the new message, so that the test spends its time on the server's side.
            chat.messages.clear()
            assert chat.say("again").text == "Done."
        sizes.append(len(log_of(chat).encode()))
    assert sizes[1] < 2.05 * sizes[0] < 2.05 * half * 17_000
    assert sum(objects_of(site).values()) - stored_before == 2 * half * 40_000
    assert max(len(json.dumps(request.body)) for request in model.requests) < 450_000


def test_while_storage_is_down_an_effect_is_not_repeated_and_its_result_is_not_lost(site, model, chat):
    model.add(Call("export", {"rows": 1000}), "Exported.")
    chat.start("export", stop_after=1).closed()
    until(lambda: site.effects(chat.user))
    if site.storage in site.runners:
        # In one process, only the folder can fail by itself.
        files = site.folder / ".sureloop" / "files"
        files.rename(away := files.with_name("away"))
        files.touch()
    else:
        site.storage.kill()
    [runner] = site.runners
    seen = len(runner.log.read_text())
    site.open_gate(chat.user)
    until(lambda: "Storage is unavailable" in runner.log.read_text()[seen:])
    assert chat.history()["status"] == "running"
    # Now only the ledger has the result.
    runner.kill()
    if site.storage in site.runners:
        files.unlink()
        away.rename(files)
    site.start()

    assert len(json.loads(chat.wait_for_status("completed")["messages"][2]["content"])) == 1000
    assert site.effects(chat.user) == ["export"]


def test_a_calls_token_is_verified_by_the_gateways_key_set(model, chat):
    model.add(Call("show_token"), "There.")
    [result] = chat.say("token").of("TOOL_CALL_RESULT")
    [key] = jwt.PyJWKSet.from_dict(chat.request("GET", "/.well-known/jwks.json").json()).keys
    claims = jwt.decode(result["content"], key, audience="probe")
    assert (claims["sub"], claims["call_id"]) == (chat.user, result["toolCallId"])
    # It is no way into the gateway.
    assert (
        chat.request("GET", "/v1/me", headers={"Authorization": f"Bearer {result['content']}"}).status_code
        == 401
    )


def test_a_frontends_large_result_is_stored_too(model, chat):
    tools = [{"name": "page_text", "description": "", "parameters": {}}]
    model.add(Call("page_text"), read_on(search="END"), "Read.")
    [call_id] = chat.say("read", tools=tools).events[-1]["outcome"]["pendingToolCallIds"]
    chat.messages.append(
        {"id": "page", "role": "tool", "toolCallId": call_id, "content": "word " * 18_000 + "END"}
    )
    assert chat.say(tools=tools).results[0].endswith("END")
    assert len(log_of(chat)) < 32_000
    chat.assert_in_step()
