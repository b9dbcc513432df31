import json
import logging
import re
import sys

import pytest
from prometheus_client.metrics import MetricWrapperBase

from sureloop.protocol.values import Thread
from sureloop.telemetry import metrics
from sureloop.telemetry.logs import Formatter, Private, about
from sureloop.telemetry.tracing import traceparent_from
from sureloop_agent_loop.models import litellm_table
from sureloop_platform import metrics as platform_metrics
from sureloop_platform.thread.values import Usage
from tests.harness import ROOT

TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


def test_a_missing_or_broken_header_begins_a_new_trace():
    begun = [traceparent_from(header) for header in (None, "nonsense", "00-" + "0" * 32 + TRACEPARENT[35:])]
    assert len(set(begun)) == 3
    assert [traceparent_from(header) for header in begun] == begun


def line(*, content):
    try:
        try:
            raise KeyError("my diagnosis")
        except KeyError as error:
            raise ExceptionGroup("my diagnosis", [ValueError("my diagnosis")]) from error
    except ExceptionGroup:
        arguments = ("redis://sam:hunter2@cache/0", "sk-0123456789abcdef", Private("my diagnosis"))
        record = logging.LogRecord("shop", logging.ERROR, "", 0, "%s\n%s %s", arguments, sys.exc_info())
    with about(Thread(user_id="ada", id="t"), "r", TRACEPARENT):
        return Formatter("runner", as_json=True, content=content).format(record)


def test_a_log_line_holds_content_only_on_request_and_a_secret_never(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdef")
    hidden, shown = line(content=False), line(content=True)
    assert ("my diagnosis" in hidden, "my diagnosis" in shown) == (False, True)
    assert not re.search(r"hunter2|sk-01|\n", hidden + shown)
    fields = json.loads(hidden)
    assert (fields["trace_id"], fields["thread_id"], fields["run_id"]) == (TRACEPARENT[3:35], "t", "r")
    assert re.findall(r"^(\w+):", fields["exception"], re.M) == ["KeyError", "ValueError", "ExceptionGroup"]


@pytest.mark.parametrize(
    ("library", "message"),
    [
        ("opentelemetry.util.re", "Header format invalid! Authorization: Bearer hunter2"),
        ("py.warnings", "main.py:1: UserWarning: Pydantic serializer warnings:\n  [input_value='hunter2']"),
    ],
)
def test_a_library_that_quotes_its_input_is_cut_short(library, message):
    record = logging.LogRecord(library, logging.WARNING, "", 0, "%s", (message,), None)
    shown = json.loads(Formatter("gateway", as_json=True, content=False).format(record))["message"]
    assert shown
    assert "hunter2" not in shown


def test_cost_is_at_list_prices_with_cached_tokens_cheaper():
    def dollars(model, read, **more):
        return litellm_table.dollars(Usage(model=model, input_tokens=read, **more))

    assert dollars("openai/gpt-4o", 10**6, cached_input_tokens=400_000, output_tokens=10**5) == pytest.approx(
        3
    )
    claude = "anthropic/claude-sonnet-5"
    assert dollars(claude, 1000, cache_write_input_tokens=1000) == pytest.approx(1.25 * dollars(claude, 1000))
    gemini = "gemini/gemini-2.5-pro"
    assert dollars(gemini, 300_000) == pytest.approx(2 * 300 * dollars(gemini, 1000))
    assert dollars("openai/unheard-of", 100) is None
    assert dollars("dashscope/qwen3.5-plus", 500_000) > 500 * dollars("dashscope/qwen3.5-plus", 1000) * 1.01


def test_the_manual_lists_every_metric_with_its_labels():
    manual = (ROOT / "docs/operations/observability.md").read_text().partition("## Metrics")[2]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", manual, re.M)
    declared = [
        metric
        for metric in (vars(metrics) | vars(platform_metrics)).values()
        if isinstance(metric, MetricWrapperBase)
    ]
    assert {
        f"sureloop_{name}".removesuffix("_total"): tuple(re.findall(r"\w+", labels)) for name, labels in rows
    } == {metric._name: metric._labelnames for metric in declared}
