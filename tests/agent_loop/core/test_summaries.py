"""Summaries of the turns that leave the prompt."""

import random

import pytest

from sureloop.protocol.events import DeleteThread
from sureloop_agent_loop.core.inputs import Summarised
from sureloop_agent_loop.core.prompt.summary import request_for
from sureloop_gateway.views.timeline import timeline_of
from sureloop_platform.thread import entries as e
from sureloop_platform.thread.fold import fold
from tests.agent_loop.core.long_threads import BUDGET, Chat, document, facts_in, send
from tests.agent_loop.core.table import THREAD

SKILL = {"name": "haggle", "description": "Haggling.", "body": "Offer half."}


def test_nothing_is_ever_missing_and_no_turn_waits():
    chat = Chat()
    for fact in range(1, 61):
        late = chat.state.summarising and chat.report()
        assert chat.tell(fact) == set(range(1, fact + 1))
        assert chat.ending == "completed"
        if late:
            chat.take(late)
    assert 5 <= len(chat.of(e.SummaryWritten)) <= 12
    assert chat.state == fold(chat.log)


@pytest.mark.parametrize("seed", range(8))
def test_through_failures_edits_and_long_messages_it_comes_to_hold_just_what_stands(seed):
    chat, rng, standing = Chat(), random.Random(seed), []
    for fact in range(1, 46):
        late = chat.state.summarising and rng.choice(
            [chat.report(), Summarised(chat.state.summarising.id, "cut")]
        )
        edit = {}
        if standing and rng.random() < 0.08:
            at = rng.randrange(len(standing))
            edit, standing = {"replaces": f"fact{standing[at]}"}, standing[:at]
        standing.append(fact)
        assert chat.tell(fact, rng.choice([5, 250, 250, 600, 9000]), **edit) <= set(standing)
        if late:
            chat.take(late)
    for fact in range(46, 66):
        if chat.state.summarising:
            chat.take(chat.report())
        standing.append(fact)
        known = chat.tell(fact, 1)
    assert known == set(standing)


@pytest.mark.parametrize(
    "fail",
    [
        lambda chat: chat.wait(131),
        lambda chat: chat.take(Summarised(chat.state.summarising.id, "cut", "Half")),
    ],
)
def test_one_that_fails_is_not_kept_and_is_tried_in_the_next_turn(fail):
    chat = Chat()
    chat.tell_until_due()
    late, window = chat.report(), chat.state.window
    assert chat.due_in == 130
    fail(chat)
    assert (chat.take(late), chat.summary, chat.state.window, chat.due_in) == ([], None, window, None)
    assert "failed" in str(timeline_of([it for it in chat.log if it.turn == chat.state.turns]))
    chat.tell(99)
    assert chat.state.summarising.first_turn == 1


def test_a_reply_that_was_being_written_does_not_bring_its_turns_back():
    chat = Chat()
    chat.tell_until_due()
    report = chat.report()
    chat.say()
    window = chat.prompt().window.model_copy(update={"shorten_through": 1})
    chat.take(report)
    reply = chat.of(e.ModelReplied)[-1].model_copy(update={"window": window, "seq": chat.state.head + 1})
    assert fold([*chat.log, reply]).window.first_turn == report.last_turn + 1


def test_effects_taint_skills_and_found_tools_survive():
    chat = Chat(loaded_skills=[SKILL], tool_search=True)
    chat.say()
    chat.use("search_tools", query="report")
    chat.use("load_skill", name="haggle")
    chat.use("save", n=7)
    chat.use("browse")
    chat.reply("Saved.")
    chat.tell_until_due()
    chat.take(chat.report())
    chat.say()
    prompt = chat.prompt()
    assert "tool" not in [it["role"] for it in prompt.messages]
    assert "Offer half." in prompt.messages[1]["content"]
    assert "- save" in prompt.messages[-1]["content"]
    assert "report" in [it["function"]["name"] for it in prompt.tools]
    assert chat.state.tainted


def test_a_document_is_still_named_and_cited_after_two_summaries():
    chat = Chat()
    send(chat, document(1, 200_000))
    chat.reply("Yes.")
    for _ in range(2):
        chat.tell_until_due()
        chat.take(chat.report())
    chat.say()
    prompt = chat.prompt()
    assert prompt.citable == (document(1, 200_000),)
    assert document(1).id in prompt.messages[1]["content"]


def test_it_is_asked_to_fit_the_models_longest_reply():
    chat = Chat()
    chat.tell(1)
    assert "most 100 words" in request_for(chat.log, [], None, BUDGET, 200).messages[0]["content"]


@pytest.mark.parametrize("at_end", [True, False])
def test_a_fork_can_answer_its_last_turn_again(at_end):
    chat = Chat()
    chat.tell_until_due()
    chat.take(chat.report())
    last = chat.state.turns if at_end else chat.state.summarised
    chat.fork(last)
    chat.request(repeats=f"fact{last}")
    assert (facts_in(chat.prompt().messages), bool(chat.summary)) == (set(range(1, last + 1)), at_end)


def test_a_fork_of_what_was_edited_away_takes_no_summary_from_after_the_edit():
    chat = Chat()
    for fact in range(1, 5):
        chat.tell(fact, 1000 if fact == 1 else 1)
    chat.tell(5, replaces="fact2")
    chat.tell_until_due()
    # As when one request holds only some of the turns that are due.
    chat.take(Summarised(chat.state.summarising.id, None, "#1", 3))
    chat.fork(4)
    assert chat.tell(99, 1) == {1, 2, 3, 4, 99}


def test_none_lands_in_a_thread_that_is_deleted():
    chat = Chat()
    chat.tell_until_due()
    late = chat.report()
    chat.take(DeleteThread(thread=THREAD, epoch=0))
    assert chat.take(late) == []


def test_one_that_the_provider_refuses_does_not_break_the_thread():
    chat = Chat()
    chat.tell_until_due()
    chat.take(chat.report())
    for _ in range(2):
        chat.say()
        chat.fail("content_refused")
    assert facts_in(chat.prompt().messages) == set()
    chat.reply("Hello.")
    assert chat.tell(99) == {99}
