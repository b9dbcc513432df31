"""The real SmolLM2-135M-Instruct: converted, loaded and asked."""

import asyncio
import json
import os
import signal
import struct

import httpx
import pytest

from tests.cli.local_model.support import WARM_UP, WEATHER, client_for, exchange, system, user


def chat(server, **body):
    return server.post("/v1/chat/completions", json={"max_tokens": 16} | body).raise_for_status().json()


def with_template(gguf, template):
    """Splice one entry in after the header, which is much quicker than rewriting with the library."""
    key = b"tokenizer.chat_template"
    # A comment pads the entry to a multiple of 32 bytes, so the tensors stay aligned.
    text = template.encode() + b"{#" + b" " * (-(len(key) + len(template) + 24) % 32) + b"#}"
    entry = struct.pack("<Q", len(key)) + key + struct.pack("<IQ", 8, len(text)) + text
    (entries,) = struct.unpack_from("<Q", gguf, 16)
    return gguf[:16] + struct.pack("<Q", entries + 1) + entry + gguf[24:]


def test_the_converted_model_answers(server):
    reply = chat(server, messages=[user("What is the capital of France?")])
    assert "Paris" in reply["choices"][0]["message"]["content"]


def test_only_the_converted_file_is_kept(small_gguf):
    assert list(small_gguf.parent.glob("*SmolLM2-135M*")) == [small_gguf]


def test_the_server_is_on_loopback_and_needs_its_key(small_model):
    endpoint = asyncio.run(small_model.endpoint())
    assert endpoint.base_url.startswith("http://127.0.0.1:")
    response = httpx.post(f"{endpoint.base_url}/chat/completions", json=WARM_UP, trust_env=False)
    assert response.status_code == 401


def test_the_default_temperature_is_zero(server):
    assert server.get("/props").json()["default_generation_settings"]["params"]["temperature"] == 0


def test_a_call_in_the_templates_form_streams_as_a_tool_call(server):
    # This model is too small to call a tool of its own accord, but it copies what it has seen.
    seen = [
        user("Weather in Oslo?"),
        *exchange('{"city":"Oslo"}', "{}"),
        {"role": "assistant", "content": "Dry."},
    ]
    body = {"messages": [*seen * 3, seen[0]], "tools": WEATHER, "stream": True, "max_tokens": 60}
    with server.stream("POST", "/v1/chat/completions", json=body) as response:
        chunks = [json.loads(line[6:]) for line in response.iter_lines() if line.startswith("data: {")]
    calls = [
        call["function"] for chunk in chunks for call in chunk["choices"][0]["delta"].get("tool_calls", [])
    ]
    assert calls[0]["name"] == "get_weather"
    assert json.loads("".join(call.get("arguments", "") for call in calls))["city"] == "Oslo"


def test_odd_characters_do_not_stop_the_server(server):
    assert chat(server, messages=[user("\x00\x04\x1d \U000e0001 你好 🙂 {{ 1 }}")], max_tokens=1)["choices"]


def test_a_cached_model_needs_no_network_and_is_warm_for_another_user(small_gguf, hub, models, start):
    models.mkdir(parents=True)
    (models / small_gguf.name).symlink_to(small_gguf)
    with client_for(asyncio.run(start(warm_up=WARM_UP).endpoint())) as server:
        reply = chat(server, messages=[system("Bo", "09:00"), user("Hi")], tools=WEATHER, max_tokens=1)
    assert hub.requests == 0
    assert reply["timings"]["cache_n"] > 2 * reply["timings"]["prompt_n"]


def test_a_users_file_is_served_with_its_own_template(small_gguf, start, tmp_path):
    template = "{% for message in messages %}{{ message.role }} says {{ message.content }}\n{% endfor %}"
    (tmp_path / "mine.gguf").write_bytes(with_template(small_gguf.read_bytes(), template))
    with client_for(asyncio.run(start(tmp_path / "mine.gguf").endpoint())) as server:
        assert (
            server.post("/apply-template", json={"messages": [user("Hi")]}).json()["prompt"]
            == "user says Hi\n"
        )


@pytest.mark.parametrize(
    ("contents", "complaint"),
    [
        (None, "No such file"),
        (b"plain text", "is not a GGUF file"),
        (b"GGUF, cut short", "could not be loaded"),
    ],
)
def test_a_bad_file_is_named_with_its_setting(start, tmp_path, contents, complaint):
    file = tmp_path / "mine.gguf"
    if contents:
        file.write_bytes(contents)
    message = start(file).refusal()
    assert complaint in message
    assert str(file) in message
    assert "SURELOOP_LOCAL_MODEL_FILE" in message


def test_a_dead_server_is_reported_with_its_log(small_gguf, start):
    model = start(small_gguf)
    asyncio.run(model.endpoint())
    os.kill(model.pid, signal.SIGKILL)
    assert f"stopped (signal 9). See {model.log_file}" in model.failure()
    assert "listening" in model.log_file.read_text()
