"""Teams deploy their own runners, with only the SDK, beside a cluster that is never restarted."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sureloop_cli.servers import free_port
from tests.harness.client import Chat
from tests.harness.sites import PROJECT, Service, sureloop
from tests.harness.waiting import until
from tests.sdk.mcp.http_server import KEY, HttpServer
from tests.system.teams import tutorial
from tests.system.teams.installs import install_sdk

DEPOT = """
import os
from sureloop import Toolset

depot = Toolset("depot")

def runner() -> int:
    return os.getpid()

def runner_for(reason: str) -> int:
    return os.getpid()

depot.add(runner_for if os.environ["RELEASE"] == "2" else runner, name="whose", effect="read")
"""
NOTES = """
import os
from sureloop import McpToolset

headers = {"Authorization": f"Bearer {os.environ['NOTES_KEY']}", "X-Runner": str(os.getpid())}
notes = McpToolset("notes", url=os.environ["NOTES_URL"], headers=headers)
"""


class Team:
    def __init__(self, name, site, folder, arguments, **env):
        self.name, self.site, self.folder, self.arguments = name, site, folder, arguments
        wanted = ("SURELOOP_KAFKA", "SURELOOP_TOOLS")
        self.env = {key: value for key, value in site.env.items() if key.startswith(wanted)} | env
        self.runners = []

    def deploy(self, release=1):
        env = self.env | {"RELEASE": str(release), "PYTHONPATH": ""}
        command = [self.folder / "venv/bin/python", "-m", "sureloop.tools"]
        runner = Service(f"{self.name}-{len(self.runners)}", self.arguments, env, self.folder, command)
        self.runners.append(runner)
        runner.start()
        return runner

    def listed(self):
        tools = Chat(self.site, self.name).request("GET", "/v1/tools").json()["tools"]
        return next((tool for tool in tools if (tool["toolset"], tool["name"]) == (self.name, "whose")), None)

    def ask(self, **arguments):
        """Each call has a new thread, and so may go through any loop to any runner."""
        run = tutorial.ask_for(Chat(self.site, self.name), "whose", **arguments)
        assert run.text.startswith("Done.")
        return run

    def call_until(self, *wanted, meanwhile=(), **arguments):
        """Until each runner has answered, or each error has come."""
        missing = {getattr(getattr(one, "process", None), "pid", one) for one in wanted}
        allowed = {*missing, *meanwhile}

        def all_seen():
            run = self.ask(**arguments)
            answer = run.error_codes[0] if run.errors else json.loads(run.results[0])
            assert answer in allowed, run.results
            missing.discard(answer)
            return not missing

        until(all_seen, 120, f"{self.name} to answer {wanted}")

    def start_and_scale(self):
        assert self.listed() is None
        self.call_until(first := self.deploy(), meanwhile=["unknown_tool"])
        self.call_until(first, second := self.deploy())
        return first, second

    def wait_for_the_new_schema(self):
        until(lambda: self.listed()["parameters"].get("required") == ["reason"])

    def wait_until_the_loop_refuses(self):
        until(lambda: not self.listed()["available"])
        down = {"code": "unavailable", "message": "The service behind whose is down."}
        instead = set()

        def refused():
            run = self.ask(reason="down")
            instead.update(run.results)
            return run.errors == [down]

        until(refused, what={"the answer": down, "instead of": instead})


def the_life_of_a_toolset(team):
    old = team.start_and_scale()
    new = team.deploy(release=2)
    team.wait_for_the_new_schema()
    # The old runners still take calls, and check them against their own schema.
    team.call_until(new, meanwhile=["invalid_arguments"], reason="upgrading")
    until(lambda: "reason: Unknown field" in str(team.ask(reason="upgrading").errors))
    assert [runner.stop() for runner in old] == [0, 0]
    team.call_until(new, reason="upgraded")

    assert new.stop() == 0
    team.wait_until_the_loop_refuses()
    team.call_until(team.deploy(release=2), meanwhile=["unavailable"], reason="back")


def the_life_of_an_mcp_server(team, server):
    install_sdk(team.folder, "[mcp]")
    runners = team.start_and_scale()
    server.stop()
    server.start(release=2)
    team.wait_for_the_new_schema()
    team.call_until(*runners, meanwhile=["unavailable", "invalid_arguments"], reason="upgraded")

    server.stop()
    team.call_until("unavailable", reason="at once")
    team.wait_until_the_loop_refuses()
    problems = Chat(team.site, team.name).request("GET", "/v1/tools").json()["problems"]
    assert any(problem.startswith("The MCP server of toolset notes is unavailable") for problem in problems)
    server.start(release=2)
    team.call_until(*runners, meanwhile=["unavailable"], reason="back")


def follow_the_tutorial(team, port):
    agent = "agents/refunder.yaml"
    assert (team.folder / agent).read_text() == (PROJECT / agent).read_text()
    team.deploy()
    with tutorial.payments_api(team.folder, port, team.site.gateways[0]):
        tutorial.refund_as_the_tutorial_says(team.site)


# With an empty cache, every dependency is downloaded.
@pytest.mark.timeout(900)
@pytest.mark.parametrize("site", ["cluster"], indirect=True)
def test_a_toolset_an_mcp_server_and_the_tutorial_are_deployed_on_a_running_cluster(site, model, tmp_path):
    model.respond = tutorial.play
    plain, with_mcp, port, server = tmp_path / "plain", tmp_path / "mcp", free_port(), HttpServer(tmp_path)
    tutorial.write_files(plain)
    with_mcp.mkdir()
    (plain / "depot.py").write_text(DEPOT)
    (with_mcp / "notes.py").write_text(NOTES)
    # The last --host counts, and a test listens only on loopback.
    as_written = [*tutorial.arguments_of("python -m sureloop.tools"), "--host", "127.0.0.1"]
    teams = depot, notes, refunds = (
        Team("depot", site, plain, ["depot:depot"]),
        Team("notes", site, with_mcp, ["notes.py"], NOTES_URL=server.url, NOTES_KEY=KEY),
        Team("refunds", site, plain, as_written, PAYMENTS_URL=f"http://127.0.0.1:{port}"),
    )
    pids = [service.process.pid for service in site.services]
    server.start()
    try:
        # Side by side, because a toolset counts as down only after 15 s of silence.
        with ThreadPoolExecutor() as pool:
            stories = [pool.submit(the_life_of_an_mcp_server, notes, server)]
            install_sdk(plain)
            stories.append(life := pool.submit(the_life_of_a_toolset, depot))
            until(lambda: life.done() or (len(depot.runners) > 2 and not depot.runners[1].running), 600)
            follow_the_tutorial(refunds, port)
            for story in stories:
                story.result()
    finally:
        server.stop()
        for runner in (runner for team in teams for runner in team.runners):
            runner.kill()
            print(f"--- {runner.name}\n{runner.log.read_text()}")
    model.verify()
    assert [service.process.pid for service in site.services if service.running] == pids

    # Or every later erasure on this cluster would wait for the sessions of that MCP server.
    until(lambda: not (notes.listed()["available"] or depot.listed()["available"]))
    assert "no longer wait" in sureloop("erasures", "retire", "notes", env=site.env, cwd=tmp_path).stdout
