import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sureloop.protocol.text import clean_text
from sureloop_agent_loop.core.guards.stream_filter import Pieces, Screen, is_brief, without_written_call

SEEDED = settings(derandomize=True, database=None, deadline=None)


def streamed(pieces, showing="shown"):
    screen, text, shown = Screen(showing), "", ""
    for piece in pieces:
        text += piece
        shown += screen.let_through(text)
    return shown


@pytest.mark.parametrize(
    "call",
    [
        '<tool_call>{"name": "add"}</tool_call>',
        "<tool_call>\n<function=add>",
        "<tool_call>add(1, 2)",
        '[TOOL_CALLS][{"name": "add"}]',
        "<｜tool▁calls▁begin｜>",
        "<function_calls>\n<invoke",
    ],
)
def test_a_written_call_never_streams(call):
    text = f"One moment. {call}"
    assert streamed(text) == without_written_call(text, {"add"}) == "One moment. "


def test_a_bare_json_call_counts_only_if_it_names_a_tool():
    text = ' { "name": "add", "arguments": {"a": 1}}'
    assert streamed(text) == without_written_call(text, {"add"}) == ""
    assert without_written_call(text, {"other"}) == text


@pytest.mark.parametrize(
    "text", ["a < b and [1] <b>bold</b>", "Write `<tool_call>{}` there.", '{"city": "Oslo"}']
)
def test_ordinary_text_streams_whole(text):
    assert streamed(text) == without_written_call(text, {"add"}) == text


def test_prose_about_the_tag_is_an_answer():
    text = "The <tool_call> tag wraps a call."
    assert without_written_call(text, {"add"}) == text


def test_a_long_direct_answer_streams_but_a_brief_does_not():
    answer = "Paris is the capital of France. " * 5
    assert streamed(answer, "unless_brief") == answer
    assert streamed(f"Sure! HANDOFF: {answer}", "unless_brief") == streamed(answer, "hidden") == ""


@SEEDED
@given(
    st.lists(
        st.sampled_from(["<", "tool", "_call", ">", "{", '"name"', ":", "`", " ", "a", "[", "<tool_call>"])
    )
)
def test_whatever_streams_is_a_beginning_of_what_is_stored(pieces):
    assert without_written_call("".join(pieces), {"a"}).startswith(streamed(pieces))


@SEEDED
@given(st.lists(st.text(st.sampled_from("a\ud83d\ude00中"), max_size=3)))
def test_text_is_cleaned_the_same_however_it_is_split(pieces):
    gathered = Pieces()
    assert "".join(map(gathered.add, [*pieces, "."])) == gathered.text == clean_text("".join(pieces) + ".")


@pytest.mark.parametrize("marker", ["HANDOFF：", "**HANDOFF**: ", "Handoff: ", "## hand-off: ", "HANDOFF\n"])
def test_a_brief_is_known_however_its_marker_is_spelt(marker):
    brief = marker + "the user wants a meeting. " * 5
    assert (is_brief(brief), streamed(brief, "unless_brief")) == (True, "")
    assert not is_brief("A handoff is a pass in football.")


def test_json_that_only_looks_like_a_call_is_text():
    assert without_written_call('{"name ": "Ada"}', {"add"}) == '{"name ": "Ada"}'
