"""`sureloop chat` against a real `sureloop dev`."""

import json
import os
import pty
import signal
from contextlib import contextmanager

import pytest

from sureloop.testing import Call, Hold, HttpError, Reply, ScriptedModel, Thought
from tests.cli.support import FlakyProxy, Program
from tests.harness.client import Chat
from tests.harness.sites import SURELOOP, Dev, token
from tests.harness.waiting import until

BOOK = Call("create_calendar_event", {"title": "Sam", "start_at": "tomorrow at 3pm", "location": "Room 4"})


def pay(cents):
    return Call("pay", {"cents": cents})


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ScriptedModel() as model, Dev(tmp_path_factory.mktemp("dev"), model.env) as site:
        yield model, site


@pytest.fixture
def model(running):
    running[0].reset()
    yield running[0]
    running[0].verify()


@pytest.fixture
def app(running):
    """The same user and thread, on another device."""
    return Chat(running[1], "probe")


@pytest.fixture
def chat(cli, app):
    def chat(*lines, agent="probe", url=None):
        options = ["--url", url or app.site.gateways[0].url, "--thread", app.thread]
        options += ["--agent", agent] if agent else []
        return cli("chat", *options, input="".join(f"{line}\n" for line in lines), token=token(app.user))

    return chat


@contextmanager
def at_a_terminal(app, folder):
    keyboard, terminal = pty.openpty()
    options = ["--url", app.site.gateways[0].url, "--agent", "probe", "--thread", app.thread]
    try:
        with Program(
            [*SURELOOP, "chat", *options, "--token", token(app.user)], folder, stdin=terminal
        ) as chat:
            yield chat, lambda keys: os.write(keyboard, keys.encode())
    finally:
        os.close(keyboard)
        os.close(terminal)


def assert_in_order(output, *parts):
    for part in parts:
        assert part in output, output
        output = output.partition(part)[2]


def test_a_meeting_is_asked_about_booked_and_shown_as_a_card(chat, model, app):
    model.add(Reply(Thought("They want a meeting."), BOOK), "You meet Sam tomorrow.")
    result = chat("book Sam", "y", agent=None)
    assert result.exit_code == 0
    assert_in_order(
        result.output,
        "Talking to assistant",
        "They want a meeting.\n→ create_calendar_event",
        "15:00",
        "│ Location: Room 4",
        "Approve?",
        "calendar_card.v1",
        "/calendar/events/",
        "You meet Sam tomorrow.",
        f"chat --url {app.site.gateways[0].url} --thread {app.thread}\n",
    )


def test_several_calls_are_approved_denied_and_edited_at_once(chat, model, app):
    model.add(Reply(pay(1), pay(2), pay(3)), "Paid some.")
    result = chat("pay them", "yes", "no, too much", "e", '{"cents": 30}')
    assert_in_order(result.output, "Approval 1 of 3", "Approval 2 of 3", "Approval 3 of 3", "Paid some.")
    assert sorted(app.site.effects(app.user)) == ["pay 1", "pay 30"]
    assert "Their reason: too much" in json.dumps(model.requests[-1].messages)
    assert "withdrawn" not in result.output


@pytest.mark.parametrize(
    "answers",
    [[], ["y"], ["e"], ["", "y", "y"], ["yes but less", "y", "y"], ["e", "{oops", "y"], ["e", "[1]", "y"]],
)
def test_the_end_of_input_or_an_unclear_answer_approves_nothing(chat, model, app, answers):
    model.add(Reply(pay(1), pay(2)))
    assert "still waiting" in chat("pay them", *answers).output
    assert len(app.history()["interrupts"]) == 2
    assert app.site.effects(app.user) == []


def test_a_reopened_thread_shows_its_history_once_and_offers_what_waits(chat, model, app):
    model.add(Call("show_order"), "Here it is.", pay(5), "Paid.")
    app.say("my order?")
    app.say("pay it")
    output = chat("y").output
    parts = (
        "> my order?",
        "order_card.v2",
        "Open: /orders/7",
        "Here it is.",
        "> pay it",
        "← pay: paid 5",
        "Paid.",
    )
    assert_in_order(output, *parts)
    assert [output.count(part) for part in parts] == [1] * len(parts)


def test_a_reopened_thread_that_is_running_is_followed_to_its_end(model, app, tmp_path):
    hold = Hold()
    model.add(Reply("Let me see.", Call("ping")), Reply("First half, ", hold, "second half."))
    run = app.start("go").wait_for_text("First half")
    with at_a_terminal(app, tmp_path) as (chat, _):
        chat.wait_for("First half,")
        hold.release()
        chat.wait_for("First half, second half.")
        assert [chat.output.count(part) for part in ("> go", "Let me see.", "→ ping", "pong")] == [1] * 4
    run.finish()


def test_ctrl_c_cancels_a_run_or_an_approval_and_ctrl_d_leaves(model, app, tmp_path):
    model.add(Reply("Once upon ", Hold(), "a time."), pay(1), "Still here.")
    with at_a_terminal(app, tmp_path) as (chat, press):
        press("tell a story\n")
        chat.wait_for("Once upon")
        chat.process.send_signal(signal.SIGINT)
        chat.wait_for("Cancelled.\n\n> ")
        assert app.history()["status"] == "cancelled"

        # This `y` is typed before there is a question.
        press("pay\ny\n")
        chat.wait_for("Approve?")
        press("what?\n")
        chat.wait_for("Approve?", times=2)
        chat.process.send_signal(signal.SIGINT)
        chat.wait_for("Nothing was approved.\n\n> ")
        app.wait_for_status("cancelled")

        press("hello\n")
        chat.wait_for("Still here.\n\n> ")
        press("\x04")
        assert chat.process.wait(60) == 0
        assert f"--thread {app.thread} --agent probe" in chat.output
    assert app.site.effects(app.user) == []


@pytest.mark.parametrize("cut_at", [b"RUN_STARTED", b"two"])
def test_a_dropped_stream_goes_on_without_gap_or_repeat(chat, model, app, cut_at):
    hold = Hold()
    model.add(Reply("one two ", hold, "three"))
    with FlakyProxy(app.site.gateways[0].port, cut_at, hold.release) as proxy:
        # The last line names the program's path, which may hold any word.
        output = chat("count", url=proxy.url).output.partition("To reopen")[0]
    assert [output.count(word) for word in ("Reconnecting", "count", "one", "two", "three")] == [1] * 5
    # Without one whole event there is no id, and the same run id is sent again.
    assert (b"Last-Event-ID" in proxy.requests) == (cut_at == b"two")
    assert len(app.history()["messages"]) == 2


def test_text_that_is_taken_back_is_signalled(model, app, tmp_path):
    hold = Hold()
    model.add(Reply("It is blue", hold, cut=True), "It is green.")
    with at_a_terminal(app, tmp_path) as (chat, press):
        press("colour?\n")
        chat.wait_for("It is blue")
        hold.release()
        chat.wait_for("It is green.\n\n> ")
        assert_in_order(chat.output, "It is blue", "withdrawn", "It is green.")
        assert [chat.output.count(part) for part in ("withdrawn", "It is green.")] == [1, 1]


def test_stages_are_named_as_they_begin(chat, model):
    model.add("Hello there.")
    assert_in_order(chat("hi", agent="staged").output, "· intent", "Hello there.")


def test_what_a_model_or_a_tool_writes_stays_text(chat, model):
    text = "[red]x[/oops] :smile: \x1b[2J\x1b]0;title\x07\x9b31m\u202e"
    model.add(Reply(Thought(text), Call("echo", {"text": text})), text)
    for output in (chat("echo").output, chat().output):
        assert output.count("[red]x[/oops] :smile:") == 4
        assert not set(output) & set("\x1b\x07\x9b\u202e")


def test_a_failed_run_says_why_once(chat, model, app):
    model.add(HttpError(401, "bad key"))
    result = chat("hi")
    assert result.exit_code == 1
    assert result.output.count(app.history()["messages"][-1]["content"]) == 1
    assert "(model_failed)" in result.output


@pytest.mark.parametrize(
    ("zone", "language", "seen"),
    [("Asia/Shanghai", "zh_CN.UTF-8", ("Asia/Shanghai", "zh-CN")), ("CST-8", "C.UTF-8", ("UTC", "en"))],
)
def test_the_machines_zone_and_language_are_sent_only_if_valid(chat, model, zone, language, seen):
    os.environ.update(TZ=zone, LC_ALL=language)
    model.add(Call("whoami"), "That is you.")
    chat("who am I?")
    caller = json.loads(model.requests[-1].last["content"])
    assert (caller["timezone"], caller["locale"]) == seen


def test_each_refusal_says_what_to_do(cli, chat, app, closed_port):
    url = app.site.gateways[0].url
    for result, advice in [
        (cli("chat", "--url", url), "--token or SURELOOP_TOKEN"),
        (cli("chat", "--url", url, "--token", token("sam", exp=1)), "The token has expired."),
        (cli("chat", "--url", url, "--token", "two\nlines"), "one line"),
        (chat(agent="nobody"), "--agent: assistant"),
        (chat("x" * 100_001), "The limit is 100,000. (message_too_long)"),
        (chat(url=f"127.0.0.1:{closed_port}"), "(Connection refused). Start it with `sureloop dev`"),
        (chat(url="http://"), "--url must be"),
    ]:
        assert result.exit_code == 1
        assert advice in result.stderr


def test_a_server_that_is_not_sureloop_is_named_as_such(chat, model):
    assert "Check --url" in chat(url=model.url).stderr


def test_a_pending_call_is_shown_and_later_its_outcome(chat, model, app):
    model.add(Call("close_account"), "I have asked.", "It is closed.")
    assert "close_account: waits for an approver" in chat("Close it.", agent="clerk").stdout
    [pending] = app.history()["pending"]
    manager = app.other_device(user="manager", scope="accounts:close")
    manager.request("POST", f"/v1/approvals/{pending['id']}", json={"approved": True}).raise_for_status()
    until(lambda: app.history()["messages"][-1]["content"] == "It is closed.", what="the outcome")
    shown = chat(agent="clerk").stdout
    assert ("← close_account: Closed." in shown, "A call is pending" in shown) == (True, False)


def test_a_question_takes_a_choices_number_or_words_or_nothing(chat, model, app):
    ask = Call("ask_user", {"question": "Which room?", "choices": ["Red", "Blue"]})
    model.add(
        ask,
        Call("ask_user", {"question": "How many?", "choices": ["All"]}),
        Call("ask_user", {"question": "When?"}),
    )
    model.add(Call("render"), "Begun.")
    shown = chat("Book.", "#2", "1", agent="secretary").stdout
    assert "#2 Blue" in shown
    assert "The question is still waiting" in shown
    assert "render: waits for its result, which comes later" in chat("", agent="secretary").stdout
    results = [json.loads(it["content"]) for it in app.history()["messages"] if it["role"] == "tool"]
    assert (results[:2], results[2]["error"]["code"]) == ([{"answer": "Blue"}, {"answer": "1"}], "denied")
