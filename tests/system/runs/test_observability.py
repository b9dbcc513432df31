import json
import secrets
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.speech.clips import spoken
from sureloop.testing import Call, HttpError, Reply
from tests.harness.client import approve
from tests.harness.sites import HTTP
from tests.harness.voice import audio_part
from tests.harness.waiting import until

CALLERS_SPAN = "b7ad6b7169203331"
CONFIDENTIAL = "my diagnosis"


def traced():
    trace_id = secrets.token_hex(16)
    return trace_id, {"traceparent": f"00-{trace_id}-{CALLERS_SPAN}-01"}


def whole_trace(collector, trace_id, *names):
    """Waits until it has these spans, and every span's parent."""

    def whole():
        spans = collector.trace(trace_id)
        ids = {CALLERS_SPAN, *(span.id for span in spans)}
        return (
            {span.name for span in spans} >= set(names) and {span.parent for span in spans} <= ids and spans
        )

    return {span.name: span for span in until(whole, what="a connected trace")}


@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_a_run_is_one_connected_trace_through_every_service_and_links_across_an_approval(
    model, chat, collector
):
    model.add(Call("echo", {"text": CONFIDENTIAL, "times": 1000}), Call("pay", {"cents": 5}), CONFIDENTIAL)
    (first, headers), (second, later_headers) = traced(), traced()
    asking = chat.say([{"type": "text", "text": CONFIDENTIAL}, audio_part(spoken("webm"))], headers=headers)
    chat.resume(approve(asking.interrupts[0]), headers=later_headers)

    chat_span = f"chat {model.env['SURELOOP_MODEL'].partition('/')[2]}"
    services = {
        "POST /v1/agents/{agent}/run": "gateway",
        "process requests": "agent-loop",
        "invoke_agent probe": "agent-loop",
        "transcribe": "asr",
        chat_span: "agent-loop",
        "execute_tool echo": "tool-runner",
        "POST /v1/files": "storage",
    }
    spans = whole_trace(collector, first, *services)
    assert {name: spans[name].service.removeprefix("sureloop-") for name in services} == services
    run = spans["invoke_agent probe"]
    assert {spans[name].parent for name in (chat_span, "send tools.probe.calls", "send speech")} == {run.id}
    assert spans["execute_tool echo"].parent == spans["process tools.probe.calls"].id
    assert spans[chat_span].attributes["gen_ai.usage.input_tokens"] > 0
    assert run.attributes["sureloop.run.ending"] == "waiting"
    assert whole_trace(collector, second, "invoke_agent probe", "execute_tool pay")[
        "invoke_agent probe"
    ].links == [run.id]
    assert not any(word.encode() in body for body in collector.bodies for word in (CONFIDENTIAL, chat.user))


def test_an_error_and_its_log_lines_name_the_trace_and_quote_nobody(site, model, chat):
    model.add(Call("crash"), HttpError(400, f"We cannot read: {CONFIDENTIAL}"))
    trace_id, headers = traced()
    run = chat.say(CONFIDENTIAL, headers=headers)
    assert (run.outcome, run.events[-1]["metadata"]) == ("model_failed", {"traceId": trace_id})
    assert chat.get("timeline")["runs"][0]["traceId"] == trace_id

    def logs():
        return "".join(service.log.read_text() for service in site.services)

    until(lambda: any(trace_id in line and "ended as model_failed" in line for line in logs().splitlines()))
    lines = [line for line in logs().splitlines() if trace_id in line]
    assert all(chat.thread in line and run.body["runId"] in line for line in lines)
    for words in ("Tool crash failed", "the provider answered 400"):
        assert any(words in line for line in lines)
    assert "RuntimeError" in logs()
    assert CONFIDENTIAL not in logs()
    assert "hunter2" not in logs()
    if len(site.services) > 1:
        assert {json.loads(line)["service"] for line in lines} == {
            "sureloop-agent-loop",
            "sureloop-tool-runner",
        }


def scraped(services):
    samples = Counter()
    for service in services:
        for family in text_string_to_metric_families(HTTP.get(f"{service.url}/metrics").text):
            for sample in family.samples:
                labels = (value for _, value in sorted(sample.labels.items()))
                samples[sample.name.removeprefix("sureloop_"), *labels] += sample.value
    return samples


def test_metrics_count_what_happened_and_made_up_names_create_no_series(site, model, chat):
    before, waiting = scraped(site.services), scraped(site.loops[:1])["threads", "awaiting_approval"]
    model.add(
        Reply("Let me see.", Call("ping"), Call("made_up"), Call("refuse")),
        Reply("May I?", Call("pay", {"cents": 1})),
    )
    chat.say("go")
    for method in ("GET", "MADEUP"):
        chat.request(method, "/made_up")
    chat.request("POST", "/v1/tools/made_up/made_up")
    chat.history(), chat.history()

    until(
        lambda: (
            scraped(site.services)["runs_total", "probe", "waiting"]
            > before["runs_total", "probe", "waiting"]
        )
    )
    after, name = scraped(site.services), model.env["SURELOOP_MODEL"]
    expected = {
        ("runs_total", "probe", "waiting"): 1,
        ("first_token_seconds_count", "probe"): 1,
        ("model_call_seconds_count", name, "ok"): 2,
        ("tool_calls_total", "ok", "ping", "probe"): 1,
        ("tool_calls_total", "tool_failed", "refuse", "probe"): 1,
        ("runner_call_seconds_count", "ok", "ping", "probe"): 1,
        ("guard_decisions_total", "probe", "unknown_tool", "known_tool"): 1,
        ("guard_decisions_total", "probe", "asked", "approval"): 1,
        ("history_cache_lookups_total", "hit"): 1,
        ("http_request_seconds_count", "gateway", "GET", "/v1/threads/{thread_id}/history", "200"): 2,
    }
    assert {key: after[key] - before[key] for key in expected} == expected
    assert after["model_tokens_total", "input", name] > before["model_tokens_total", "input", name]
    assert scraped(site.loops[:1])["threads", "awaiting_approval"] == waiting + 1
    assert not [key for key in after if "made" in str(key).lower() or chat.thread in str(key)]
    assert (
        HTTP.get(f"{site.gateways[0].url}/metrics", headers={"X-Forwarded-For": "203.0.113.9"}).status_code
        == 404
    )
