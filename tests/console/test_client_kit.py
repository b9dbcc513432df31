"""The kit by itself in Node.js, how it installs, and the manual's code."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest

from sureloop.testing import Call, Hold, HttpError, Reply
from tests.console.tab import BOOK
from tests.harness import ROOT
from tests.harness.sites import SECRET, token


def run(*command, env=None, cwd=ROOT, script=None):
    env = os.environ | (env or {})
    done = subprocess.run(
        command, input=script, cwd=cwd, env=env, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def evaluate(script, **options):
    return run("node", "--input-type=module", script=script, **options)


def code_under(heading):
    section = (ROOT / "docs/guides/client.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "".join(re.findall(r"```js\n(.*?)```", section, re.S))


@pytest.mark.parametrize("script", ["kit.mjs", "runner.mjs"])
def test_the_kit_against_a_gateway(site, model, script):
    def respond(request):
        if "credited" in str(request.last["content"]):
            return "Paid."
        if request.last["role"] == "tool":
            return HttpError(400) if "fail" in request.last_user_text else "Done."
        steps = {"book": BOOK, "hang": Reply("Well ", Hold(), "now."), "pick": Call("pick_colour")}
        steps["credit"] = Call("give_credit", {"amount": 5})
        return steps.get(request.last_user_text.partition(",")[0], "一二三 four 🙂 five six.")

    model.respond = respond
    env = {"GATEWAY": site.gateways[0].url, "TOKEN": token(script), "OTHER_TOKEN": token("other")}
    env["MANAGER_TOKEN"] = token("manager", "credits:approve sureloop:admin")
    run("node", Path(__file__).with_name(script), env=env)


def test_the_manuals_example_books_a_meeting(site, model):
    model.add(BOOK, "Booked.")
    given = f"const [baseUrl, token] = {[site.gateways[0].url, token('manual')]};\n"
    assert evaluate(given + code_under("The agent by itself")) == "Meeting with Sam\n"


GUESTS = """
import { SureloopAgent } from "@sureloop/client";
const send = fetch;
let cookie = "";
globalThis.fetch = async (url, init) => {
  if (url !== "/guest-token") return send(url, init);
  const response = guestToken(new Request("http://127.0.0.1/guest-token", { headers: { Cookie: cookie } }));
  cookie = response.headers.get("Set-Cookie").split(";")[0];
  return response;
};
const agent = new SureloopAgent({ baseUrl: process.env.GATEWAY, token, threadId: "help" });
agent.addMessage({ id: "1", role: "user", content: "Hello" });
await agent.runAgent();
for (cookie of [cookie, "", "guest=manual"]) {
  renewAt = 0;
  console.log((await agent.history()).messages.length);
}
"""


def test_a_guest_keeps_their_thread_across_tokens_and_no_other_sees_it(site, model):
    model.add("Welcome.")
    env = {"GATEWAY": site.gateways[0].url, "SURELOOP_JWT_SECRET": SECRET}
    assert evaluate(code_under("Guests") + GUESTS, env=env).split() == ["2", "0", "0"]


@pytest.mark.parametrize("source", ["checkout", "packed file"])
def test_the_kit_installs_with_one_command(workspace, tmp_path, source):
    if source == "checkout":
        kit = tmp_path / "sureloop/libs/client"
        shutil.copytree(ROOT / "libs/client", kit, ignore=shutil.ignore_patterns("dist", "node_modules"))
        for name in ("package.json", "package-lock.json", ".npmrc", "tsconfig.base.json"):
            shutil.copy(ROOT / name, tmp_path / "sureloop")
        arguments = ["--install-links", kit]
    else:
        run("npm", "pack", "-w", "libs/client", "--pack-destination", tmp_path)
        arguments = [tmp_path / "sureloop-client-0.1.0.tgz"]
    app = tmp_path / "app"
    app.mkdir()
    (app / "package.json").write_text("{}")
    run("npm", "install", "--prefer-offline", "--no-audit", "--no-fund", *arguments, cwd=app)
    imports = """
        const { SureloopAgent } = await import("@sureloop/client");
        const { SureloopRunner } = await import("@sureloop/client/copilotkit/runtime");
        console.log(new SureloopAgent().url, SureloopRunner.name);
    """
    assert evaluate(imports, cwd=app) == "/v1/agents/assistant/run SureloopRunner\n"
    assert (app / "node_modules/@sureloop/client/dist/assistant-ui/index.d.ts").exists()
    assert not (app / "node_modules/react").exists()


def test_the_consoles_own_install_leaves_the_examples_packages_out(workspace, tmp_path):
    manifests = ("libs/client", "services/console", "examples/react", ".")
    for name in [*(f"{folder}/package.json" for folder in manifests), "package-lock.json", ".npmrc"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    options = runpy.run_path(ROOT / "services/console/build.py")["_WITHOUT_EXAMPLES"]
    added = run("npm", "ci", "--dry-run", *options, cwd=tmp_path)
    assert "@ag-ui/client" in added
    assert not re.search("assistant-ui|copilotkit", added)
