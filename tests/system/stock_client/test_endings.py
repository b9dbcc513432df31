from sureloop.testing import Call, Hold, HttpError, Reply
from tests.harness.client import approve
from tests.harness.waiting import until


def test_a_message_works_after_an_approval_and_a_failure(app, model):
    model.add(Call("pay", {"cents": 5}), HttpError(401), "Hello.")
    [question] = app.ask("pay")
    assert app.run(resume=[approve(question)])["code"] == "model_failed"
    app.run("hello")
    assert app.contents("assistant")[-1] == "Hello."


def test_stop_pays_nothing_and_the_next_message_shows_what_happened(site, app, model):
    model.add(Reply("One moment", hold := Hold(), ", saving.", Call("save")), "Nothing was saved.")
    app.attempt("save", stop_at="TEXT_MESSAGE_CONTENT")
    until(lambda: ("disconnect", "left") in app.chat.guards())
    hold.release()
    app.chat.wait_for_status("waiting")
    app.run("did you?")
    assert (app.error_codes, site.effects(app.chat.user)) == (["denied"], [])
