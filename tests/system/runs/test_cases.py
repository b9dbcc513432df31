"""Recording a real thread, and playing it. The rules are tested with the command; this is their wiring."""

import io
import json
from base64 import b64encode

import yaml
from PIL import Image
from typer.testing import CliRunner

from sureloop.testing import Call
from sureloop_cli.evals.run import replayed
from sureloop_cli.evals.threads import Project
from sureloop_cli.main import app
from sureloop_platform.agents.files import load_agents
from sureloop_platform.cases.files import read_case
from tests.harness.client import approve, new_id
from tests.harness.sites import PROJECT, token
from tests.harness.stores import run_sql


def test_an_operator_records_a_thumbs_down_and_it_plays(open_chat, model, site, tmp_path):
    tenant = {"org_id": new_id()}
    chat = open_chat("lead", claims=tenant)
    Image.new("RGB", (40, 40), "teal").save(picture := io.BytesIO(), "PNG")
    image = {"type": "data", "value": b64encode(picture.getvalue()).decode(), "mimeType": "image/png"}
    model.add(Call("echo", {"text": "Shelf. ", "times": 20_000}), Call("show_token"))
    model.add(Call("deputy", {"task": "Pay Grace"}), Call("pay", {"cents": 5}), "Paid.", "Grace is paid.")
    asked = chat.say([{"type": "text", "text": "Pay grace@example.org"}, {"type": "image", "source": image}])
    done = chat.resume(approve(asked.interrupts[0]))
    message = done.of("TEXT_MESSAGE_START")[-1]["messageId"]
    rated = {"rating": "down", "comment": "Too slow"}
    chat.request(
        "PUT", f"/v1/threads/{chat.thread}/messages/{message}/feedback", json=rated
    ).raise_for_status()
    assert chat.other_device(scope="*").request("GET", f"/v1/threads/{chat.thread}/case").status_code == 403

    path, operator = tmp_path / "evals/slow.yaml", token("op", "sureloop:admin sureloop:eval", **tenant)
    given = [
        "--url",
        site.gateways[0].url,
        "--token",
        operator,
        "--mask",
        "--mask-name",
        "Grace",
        "-o",
        str(path),
    ]
    result = CliRunner().invoke(app, ["eval", "record", "--thumbs-down", *given])
    assert "It holds a user's words" in result.output, result.output
    case = yaml.safe_load(text := path.read_text())
    assert [it for it in ("Grace", "grace@", asked.results[1][:40]) if it in text] == []
    assert case["note"] == "The user rated turn 1 down. Too slow"
    assert next(step["result"] for step in case["steps"] if step.get("tool") == "echo") == "Shelf. " * 20_000
    assert "data:image/" in json.dumps(case["files"])
    play = replayed("slow", read_case(path), Project(load_agents([PROJECT]), {}))
    assert (play.outcome, "has no toolset probe" in play.detail) == ("passed", True)
    query = "SELECT tool FROM audit WHERE tenant = :tenant AND agent IS NULL"
    assert run_sql(site, query, tenant=tenant["org_id"]) == ["sureloop:threads.record"]
    assert "exists already" in CliRunner().invoke(app, ["eval", "record", "--thumbs-down", *given]).output
