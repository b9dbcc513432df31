"""Long tasks, large results and several writes at once, on default settings."""

import json
import re

from sureloop.testing import Call, Reply
from tests.harness.client import approve
from tests.harness.waiting import until


def test_a_task_of_forty_steps_finishes_and_sees_a_result_of_20_kb_whole(model, chat):
    model.add(Call("echo", {"text": "word ", "times": 4000}))
    model.add(*(Call("add", {"a": n, "b": 1}) for n in range(39)), "Done.")
    assert chat.say("work").text == "Done."
    assert model.requests[-1].messages[3]["content"] == "word " * 4000


def test_a_message_that_was_shortened_can_be_read_back_in_a_later_turn(model, open_chat):
    def read_back(request):
        shortened = request.messages[3]["content"]
        assert "NEEDLE" not in shortened
        given = json.loads(re.search(r"read_result with (\{.*?\})", shortened)[1])
        return Call("read_result", given | {"search": "needle"})

    chat = open_chat("narrow")
    model.add("Hello.", "Got it.", read_back, "Found.")
    chat.say("hi")
    chat.say("hay " * 12_000 + "NEEDLE " + "hay " * 12_000)
    assert chat.say("Where is it?").text == "Found."
    assert model.requests[-1].messages[1]["content"] == "hi"
    assert "[At 48000]" in model.requests[-1].last["content"]


def test_a_tool_that_a_search_found_is_offered_from_then_on(model, open_chat):
    chat = open_chat("narrow")
    model.add(Call("search_tools", {"query": "two numbers"}), Call("add", {"a": 1, "b": 2}), "3", "Yes.")
    assert chat.say("1 + 2?").results[-1] == "3"
    chat.say("Sure?")
    assert ["add" in request.tool_names for request in model.requests] == [False, True, True, True]


def test_writes_take_effect_in_the_order_written_while_reads_go_on(site, model, chat):
    model.add(Reply(Call("ship"), Call("save"), Call("add", {"a": 1, "b": 2})), "Done.")
    run = chat.start("go").wait_for("TOOL_CALL_RESULT")
    until(lambda: "ship" in site.effects(chat.user), what="the first write")
    assert sorted(site.effects(chat.user)) == ["add 1 2", "ship"]
    site.open_gate(chat.user)
    assert (run.finish().text, site.effects(chat.user)[-1]) == ("Done.", "save")
    assert chat.guards() == [("order", "queued")]


def test_a_write_behind_a_question_is_only_checked_until_that_is_answered(site, model, chat):
    calls = [Call("pay", {"cents": 1}), Call("tip", {"cents": 2}), Call("tip", {"cents": 300})]
    model.add(Reply(*calls), "Done.")
    asking = chat.say("go")
    assert (len(asking.interrupts), site.effects(chat.user)) == (2, [])
    assert chat.resume(*map(approve, asking.interrupts)).text == "Done."
    assert site.effects(chat.user) == ["pay 1", "tip 2", "tip 300"]


def test_a_decimal_reaches_its_tool_exactly(model, chat):
    model.add(Call("double", '{"amount": 1.000000000000000001}'), "Done.")
    assert "2.000000000000000002" in chat.say("go").results[0]
