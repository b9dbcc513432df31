"""Documents in prompts, searching one, and citations."""

import json

import pytest

from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.builtins.read_file import searched
from sureloop_agent_loop.core.guards.citations import found_in, quotes_in
from sureloop_gateway.views.messages import messages_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.values import Citation
from tests.agent_loop.core.long_threads import document, send
from tests.agent_loop.core.table import Table

PAGES = [
    "It is unlawful to keep a dog here. A non-refundable fee is due.",
    "The tenant’s de-\nposit is 1,500 euros,\nand the ﬁrst rent is -20 in\nMay 2027.",
    "押金应在三十日内\n退还。",
]


@pytest.mark.parametrize(
    ("said", "page"),
    [
        ('It says "The tenant\'s deposit is 1,500 euros."', 2),
        ("“the first rent is -20 in May 2027”", 2),
        ("> 1,500 euros, and the first rent", 2),
        ("合同写明「押金应在三十日内退还」。", 3),
        ('"The tenant\'s deposit is 1,400 euros"', None),
        ('"The tenant\'s deposit is 1"', None),
        ('"500 euros, and the first rent"', None),
        ('"the first rent is 20 in May"', None),
        ('"lawful to keep a dog"', None),
        ('"refundable fee is due"', None),
        ('"unlawful to keep a do"', None),
        ('"unlawful to keep a dog"', 1),
        ('The "deposit" is 1,500 euros, and the first rent is due.', None),
    ],
)
def test_only_a_quote_that_is_there_is_cited(said, page):
    assert [it.page for it in found_in(quotes_in(said), {"file": PAGES})] == ([page] if page else [])


def test_a_search_gives_pages_and_owns_up_to_scans():
    assert searched(PAGES, (), "rents").startswith("[Page 2] The tenant")
    assert searched(PAGES, (), "押金").startswith("[Page 3]")
    assert searched(PAGES, (1,), "15").endswith("Read them by page: 1]")
    assert searched(["", ""], (), "rent") == "[No page has those words.]"


def test_the_newest_short_ones_are_held_whole_and_the_rest_are_to_be_read():
    table = Table(limits={"context_tokens": 20_000})
    table.say()
    assert table.use("read_file", file_id="file") == "unknown_tool"
    table.reply("Hello.")
    send(table, document(1, 12_000))
    table.reply("Yes.")
    send(table, document(2, 12_000), document(3, 100_000))
    prompt = table.prompt()
    assert (prompt.documents, prompt.tokens > 4000) == ((document(2, 12_000),), True)
    assert json.dumps(prompt.messages).count("search it with read_file") == 2
    assert "read_file" in [it["function"]["name"] for it in prompt.tools]


@pytest.mark.parametrize("sees", [True, False])
def test_a_scan_is_shown_or_the_user_is_told(sees):
    table = Table(model={"vision": sees})
    send(table, document(1, scans=tuple(range(1, 11))))
    prompt = table.prompt()
    assert (len(prompt.images), len(table.of(e.NoticeGiven))) == (sees, not sees)
    assert f"not shown here: {2 if sees else 10}." in json.dumps(prompt.messages)


def test_each_scanned_page_that_is_read_is_shown_beside_the_others():
    table = Table(model={"vision": True})
    send(table, document(1, scans=(1, 2)))
    table.reply("", *(("read_file", {"file_id": "file", "page": page}) for page in (9, 10)))
    for call, page in zip(table.state.turn.calls, (9, 10), strict=True):
        table.answer(call.id, Outcome(content="A scan.", files=(document(1, scans=(page,)),)))
    prompt = table.prompt()
    assert [it.document.scans for it in prompt.images] == [(1, 2), (9,), (10,)]
    assert len({part["id"] for part in prompt.messages[-1]["content"][:-1]}) == 2


def test_a_quote_that_a_check_takes_out_is_not_cited():
    table = Table(checks={"output": ["redact"]})
    table.say()
    cited = tuple(Citation(file_id="file", page=1, quote=it) for it in ("one", "SECRET"))
    table.reply("one SECRET", citations=cited)
    table.answer(table.state.turn.check.id, "one *")
    assert messages_of(table.log)[-1].metadata["citations"] == [{"fileId": "file", "page": 1, "quote": "one"}]
