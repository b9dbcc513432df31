"""What tools gave and how runs went, as a person reads it."""

import json
import re
from pathlib import Path
from typing import get_args

from playwright.sync_api import expect

from sureloop.protocol.failures import CallCode, ModelFault, StopCode
from sureloop.protocol.values import Why
from sureloop.testing import Call, HttpError, Reply
from sureloop_platform.thread.values import Guard
from tests.harness import ROOT
from tests.harness.sites import token

WORDS = ROOT / "services/console/src/words"


def downloaded(tab, name):
    with tab.page.expect_download() as waiting:
        tab.page.get_by_role("button", name=name).click()
    return waiting.value.suggested_filename, Path(waiting.value.path()).read_bytes()


def test_keys_stay_as_written_and_each_file_has_a_download_or_a_reason(tab, model):
    model.add(Reply(Call("show_balances"), Call("draw_charts"), Call("read_log")), "Here.")
    tab.pick("shop")
    tab.say("Report")
    tab.settles_on("Here.")
    card, keys = tab.page.locator(".card"), ["-5", "mei-ling@x.com", "2026-01-05", "iPhone"]
    expect(card.get_by_role("term")).to_have_text(["By key", *keys, "By login", "mei_ling", "Days"])
    expect(card.get_by_role("columnheader")).to_have_text(keys)

    expect(tab.page.locator(".undelivered")).to_have_text(
        [
            "“empty.csv” was not delivered. The file is empty.",
            "“torn.png” was not delivered. The image is damaged.",
        ]
    )
    name, data = downloaded(tab, "chart.png ·")
    assert (name, data[:4]) == ("chart.png", b"\x89PNG")
    assert downloaded(tab, "Download the result") == ("read_log.txt", b"Sold tea.\n" * 18_000)


def test_a_tables_card_says_what_happened_to_it(tab, model):
    def save(count):
        return Call("save_table", {"name": "tea", "columns": ["Kg"], "rows": [[n] for n in range(count)]})

    may_drop = json.dumps(token(tab.user, "tables:drop"))
    tab.page.evaluate("token => localStorage.setItem('sureloop.token', token)", may_drop)
    tab.page.reload()
    model.add(save(2), save(298), Call("drop_table", {"name": "tea"}), Call("list_tables"), "Done.")
    tab.pick("tables")
    tab.say("Keep this, then do not")
    tab.settles_on("Done.")
    cards = tab.page.locator(".card")
    expect(cards.locator(".card-title")).to_have_text(
        ["tea 2 rowsSaved", "tea 300 rows in all298 rows added", "tea 300 rowsDeleted", "Your tables"]
    )
    expect(cards.get_by_role("table")).to_have_count(2)
    expect(cards.last).to_contain_text("You have no tables.")


def test_the_inspector_gives_causes_and_each_tabs_choice_of_theme_or_language_holds(open_tab, model):
    tab = open_tab()
    other = open_tab(beside=tab)
    model.add(Call("track_parcel"), "Lost.", HttpError(500), HttpError(500))
    tab.pick("shop")
    tab.say("Where is it?")
    tab.settles_on("Lost.")
    thread, answer = tab.page.url.rpartition("/")[2], tab.history()["messages"][-1]["id"]
    rated = tab.api("PUT", f"/v1/threads/{thread}/messages/{answer}/feedback", json={"rating": "down"})
    rated.raise_for_status()
    tab.say("Look again")
    expect(tab.page.locator(".ending")).to_contain_text("Failed")
    tab.button("Inspector").click()
    expect(tab.page.locator(".cause")).to_contain_text(
        ["the provider answered 500"] * 2 + ["The courier knows no such parcel."]
    )
    expect(tab.page.locator(".span.failed").first).to_contain_text("Provider failed")
    expect(tab.page.locator(".span.feedback")).to_have_text("FeedbackRated bad")
    runs = tab.api("GET", f"/v1/threads/{thread}/timeline").json()["runs"]
    expect(tab.page.locator(".trace code")).to_have_text([run["traceId"] for run in reversed(runs)])

    tab.page.get_by_label("Theme").select_option("dark")
    other.page.get_by_label("Language").select_option("zh")
    expect(tab.page.locator(".run").first.locator(".guard small")).to_have_text(
        ["重试 · 模型服务出错", "放弃 · 模型服务出错", "模型出错"]
    )
    other.page.goto(tab.site.gateways[0].url + "/calendar/events/deleted1")
    expect(other.page.get_by_role("alert")).to_have_text("你的日历中没有这个日程，它可能已被删除。")
    for page in (tab.page, other.page):
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        expect(page.locator("html")).to_have_attribute("lang", "zh-CN")


def test_every_failure_guard_and_reason_to_ask_has_words_in_both_languages():
    pairs = set(
        re.findall(r'^  (\w+): \["[A-Z].*", ".*[一-鿿].*"\],$', (WORDS / "outcomes.ts").read_text(), re.M)
    )
    decisions = (ROOT / "libs/shared/sureloop_platform/thread/decisions.py").read_text()
    guards = re.findall(r'GuardDecision\("(\w+)"', decisions)
    assert "disconnect" in guards
    codes = {code for kind in (CallCode, ModelFault, StopCode, Why, Guard) for code in get_args(kind)}
    assert codes.union(guards) - pairs == set()
    for language in ("en", "zh"):
        why = re.search(r"^  why: \{(.*?)^  \}", (WORDS / f"{language}.ts").read_text(), re.M | re.S)[1]
        assert set(re.findall(r"^    (\w+):", why, re.M)) == set(get_args(Why))
