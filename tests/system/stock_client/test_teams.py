import json

from sureloop.testing import Call
from tests.harness.client import approve


def test_a_grandchilds_approval_its_resume_and_a_cancel(site, open_app, model):
    app = open_app("lead")
    model.add(Call("deputy", {"task": "Pay."}), Call("probe", {"task": "Pay."}), Call("tip", {"cents": 500}))
    [question] = app.ask("tip")
    assert [it["name"] for it in app.messages[-1]["metadata"]["subagents"]] == ["deputy", "probe"]
    [question] = app.ask(None, resume=[approve(question, editedArgs={"cents": 400}, review=True)])
    assert json.loads(app.messages[-1]["toolCalls"][0]["function"]["arguments"]) == {"cents": 400}

    def cancel_once_it_waits(event):
        if event["type"] == "CUSTOM" and event["value"]["message"].endswith("wait"):
            app.chat.cancel()

    model.add(Call("wait"))
    ending = app.run(resume=[approve(question)], on_event=cancel_once_it_waits)
    assert (ending["outcome"]["type"], len(app.of("SUBAGENT_ERROR"))) == ("cancelled", 2)
    assert (app.error_codes, site.effects(app.chat.user)[0]) == (["cancelled"], "tip 400")


def test_a_childs_result_asks_for_a_new_answer(site, open_app, model):
    app = open_app("lead")
    model.add(Call("deputy", {"task": "Pay."}), Call("pay", {"cents": 5}), "Paid.", "Done.", "All done.")
    app.run(resume=[approve(*app.ask("pay"))])
    # To regenerate, assistant-ui sends the last result, and does not know whose it is.
    app.messages = app.messages[-2:-1]
    assert "subagentRunId" in app.messages[0]
    app.run()
    assert (app.contents("assistant")[-1], site.effects(app.chat.user)) == ("All done.", ["pay 5"])
