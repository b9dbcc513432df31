"""The tutorial on a laptop. tests/system/runs/test_team_runners.py deploys it."""

import subprocess
import sys

from sureloop.testing import ScriptedModel
from sureloop_cli.servers import free_port
from sureloop_platform.call_tokens import CallTokens, Grant
from tests.harness import ROOT
from tests.harness.client import Chat
from tests.harness.sites import HTTP, SECRET, Dev
from tests.system.teams import tutorial

MISTAKES = """
from sureloop import Card, Link, McpToolset, Tool, ToolContext
from tools.refunds import Refund, RefundCard, refunds

class Look(Tool):
    effect = "read"
    async def run(self, ctx: ToolContext, order_id: str) -> Card:
        return Card(type="order.v1", data={"id": order_id})

refunds.add(Look)
refunds.add(Look(), name="look_again")
McpToolset("a", command=["a"], defaults={"effect": "read"}, overrides={"b": {"approval": "always"}})
refunds.add(Look, effect="reads")  # wrong
RefundCard(data=Refund(order_id="7", cents=1)).data.dollars  # wrong
Card[Refund](type="a", data=Refund(order_id="7", cents=1)).data.dollars  # wrong
ToolContext(user_id="ann").progress(0.5)  # wrong
McpToolset("a", command=["a"], defaults={"efect": "read"})  # wrong
"""


def test_it_refunds_under_dev_beside_an_mcp_server_that_is_down(tmp_path):
    tutorial.write_files(tmp_path)
    down = "from sureloop import McpToolset\ndown = McpToolset('down', command=['no-such-server'])"
    (tmp_path / "tools/down.py").write_text(down)
    port = free_port()
    url, secret = f"http://127.0.0.1:{port}", SECRET[::-1]

    def post_refund(toolset, key=secret):
        token = CallTokens(key).mint(Grant("dev", toolset, "call", "folder"))
        headers = {"Authorization": f"Bearer {token}"}
        return HTTP.post(f"{url}/refunds", json={"order_id": "7", "cents": 1}, headers=headers).status_code

    with (
        ScriptedModel() as model,
        Dev(tmp_path, model.env | {"PAYMENTS_URL": url, "SURELOOP_SERVICE_SECRET": secret}, []) as site,
        tutorial.payments_api(tmp_path, port, site.gateways[0]),
    ):
        model.respond = tutorial.play
        tutorial.refund_as_the_tutorial_says(site)
        assert [post_refund("shop"), post_refund("refunds", "another platform's")] == [401, 401]
        assert [post_refund("refunds"), post_refund("refunds")] == [200, 200]
        assert "9901" in tutorial.ask_for(Chat(site, "refunder", user="dev"), "list_orders").results[0]
    assert "The MCP server of toolset down is unavailable" in site.services[0].log.read_text()


def test_strict_mypy_passes_a_teams_file_and_finds_its_mistakes(tmp_path):
    tutorial.write_files(tmp_path)
    (tmp_path / "mistakes.py").write_text(MISTAKES)
    # With the project's own settings, so that what `make lint` has cached is used.
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path / "mistakes.py"]
    checked = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    found = {
        line.split(": error")[0].split("/")[-1] for line in checked.stdout.splitlines() if ": error" in line
    }
    wrong = {f"mistakes.py:{n}" for n, line in enumerate(MISTAKES.split("\n"), 1) if line.endswith("# wrong")}
    assert found == wrong, checked.stdout + checked.stderr
