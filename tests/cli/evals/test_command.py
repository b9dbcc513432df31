"""`sureloop eval run`, on the starter project, with a scripted model."""

import json
from xml.etree import ElementTree

import pytest

from sureloop.testing import Call, HttpError, Reply, ScriptedModel
from tests.cli.support import write
from tests.harness import ROOT

REFUND = Call("refund", {"order_id": "7", "cents": 12_000})
PICTURE = "data:image/png;base64,AAAA"


@pytest.fixture(scope="module")
def scripted():
    with ScriptedModel() as model:
        yield model
        model.reset()


@pytest.fixture
def model(scripted, cli, monkeypatch, tmp_path):
    cli("init")
    # No tool may run, and an approval function is a part of its tool.
    tools = tmp_path / "tools/orders.py"
    tools.write_text(tools.read_text() + "\nORDERS = None\n")
    for name, value in (scripted.env | {"COLUMNS": "200"}).items():
        monkeypatch.setenv(name, value)
    scripted.reset()
    return scripted


def test_a_real_models_calls_are_answered_from_the_case(cli, model):
    model.add(Call("load_skill", {"name": "refund-policy"}), REFUND, "Your $120 is on its way.")
    result = cli("eval", "run", "evals/refund.yaml")
    assert (result.exit_code, result.stdout.splitlines()[0]) == (0, "PASSED evals/refund.yaml")
    assert json.loads(model.requests[-1].last["content"]) == {"orderId": "7", "cents": 12_000}


def test_a_call_that_the_case_does_not_hold_fails_it(cli, model, tmp_path):
    model.add(Call("refund", {"order_id": "7", "cents": 60}))
    result = cli("eval", "run", "evals/refund.yaml", "--junit", "out/junit.xml")
    assert result.exit_code == 1
    assert 'made:    refund(order_id="7", cents=60)' in result.stdout
    suite = ElementTree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", "1")
    assert "does not hold" in suite.find("testcase/failure").get("message")


@pytest.mark.parametrize(
    ("verdict", "status", "words"),
    [
        (
            "It is polite.\n**VERDICT: PASS**",
            "PASSED",
            "In the opinion of the model openai/scripted, the rubric is met",
        ),
        ("It is rude.\nVERDICT: FAIL", "FAILED", "the rubric is not met: It is rude."),
        ("VERDICT: PASS, unless it is not", "ERROR", "gave no verdict"),
    ],
)
def test_a_judges_verdict_is_shown_as_a_models(cli, model, verdict, status, words):
    model.add("No refund.", verdict)
    result = cli("eval", "run", "evals/no-refund.yaml")
    assert (result.stdout.split()[0], words in result.stdout) == (status, True)
    assert result.exit_code == (status != "PASSED")
    assert "No refund." in model.requests[-1].last["content"]


def test_two_models_are_compared_and_an_outage_is_not_counted_against_one(cli, model):
    good = [Reply(REFUND, usage=(1000, 10)), Reply("It is $120.", usage=(1000, 10))]
    model.add(*good, *good, Reply("No.", usage=(5, 1)), HttpError(401))
    options = ("--model", "openai/gpt-4o", "--model", "openai/other", "--repeat", "2", "--jobs", "1")
    lines = cli("eval", "run", "evals/refund.yaml", *options).stdout.splitlines()
    rows = {cells[0]: cells[1:] for line in lines if (cells := [it.strip() for it in line.split("│")[1:-1]])}
    assert rows["All"] == ["2/2 (34% to 100%)", "0/1 (0% to 79%)"]
    assert rows["Spent"] == ["4,000 tokens in, 40 out, $0.0104", "5 tokens in, 1 out, cost unknown"]
    assert lines[-1] == "2 passed, 1 failed, 1 could not be played."


def test_the_model_gets_the_cases_clock_pictures_and_documents(cli, model, tmp_path):
    one, two = (f"file_{digit * 24}" for digit in "12")
    files = {
        one: {"type": "image/png", "pictures": [{"url": PICTURE}]},
        two: {"pages": ["The code is 4711."]},
    }
    case = {
        "agent": "support",
        "time": "2020-02-03T04:05Z",
        "files": files,
        "steps": [{"user": "See", "files": [one, two]}],
    }
    write(tmp_path / "case.yaml", json.dumps(case))
    model.add("Seen.")
    assert cli("eval", "run", "case.yaml").exit_code == 0
    sent = json.dumps(model.requests[0].messages)
    assert [it for it in ("2020-02-03 04:05", PICTURE, "4711") if it not in sent] == []


def test_a_real_models_sub_agent_is_played_too(cli, model, tmp_path):
    write(tmp_path / "agents/lead.yaml", "instructions: Lead.\nagents: [support]")
    case = tmp_path / "evals/refund.yaml"
    case.write_text(case.read_text().replace("agent: support", "agent: lead"))
    model.add(Call("support", {"task": "Refund order 7"}), REFUND, "Done.", "It is $120.")
    assert cli("eval", "run", case).exit_code == 0


def test_every_wrong_file_is_named_and_nothing_is_played(cli, model, tmp_path):
    write(tmp_path / "evals/a.yaml", "agent: support")
    write(tmp_path / "evals/b.yml", "steps: [{user: Hi}]")
    result = cli("eval", "run")
    assert (result.exit_code, "a.yaml: `steps`" in result.output, "b.yml: `agent`" in result.output) == (
        1,
        True,
        True,
    )
    assert not model.requests
    assert "there is no case here" in cli("eval", "run", "agents/none").output


def test_video_discoverys_case_passes(cli):
    result = cli("eval", "run", "--recorded", "--dir", ROOT / "services/video-discovery")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "1 passed, 0 failed.")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("agents/support.yaml", "[refund-policy]", "[]", "a call to load_skill is refused"),
        ("evals/refund.yaml", "{name: refund-policy}", "{name: gone}", "There is no skill called gone."),
        ("tools/orders.py", "def refund(order_id", "def refund(why: str, order_id", "that tool needs `why`."),
        ("agents/support.yaml", "required: []", "required: [zip]", "refuses the caller's input"),
    ],
)
def test_a_changed_skill_signature_or_input_fails_the_case(cli, model, tmp_path, file, old, new, words):
    def change(name, old, new):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new, 1))

    load = "  - {model: '', calls: [{tool: load_skill, arguments: {name: refund-policy}}]}\n  - model:"
    change("evals/refund.yaml", "  - model:", load)
    change("evals/refund.yaml", "agent:", "caller: {input: {a: 1}}\nagent:")
    change("agents/support.yaml", "tools:", "input: {type: object, required: []}\ntools:")
    change(file, old, new)
    result = cli("eval", "run", "--recorded", "evals/refund.yaml")
    assert (result.exit_code, words in result.stdout) == (1, True), result.output


def test_a_pass_names_what_it_could_not_check(cli, model, tmp_path):
    case = "agent: support\nexpect: {no_calls: refnd}\ntools: {crm: []}\nsteps: [{user: Hi}, {model: Hi}]"
    write(tmp_path / "case.yaml", case)
    shown = cli("eval", "run", "--recorded", "case.yaml").stdout
    assert [it for it in ("PASSED", "no toolset crm", "Did you mean `refund`?") if it not in shown] == []
