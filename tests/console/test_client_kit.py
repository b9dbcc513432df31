"""The kit by itself in Node.js, and under assistant-ui in the React example."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
from playwright.sync_api import expect

from sureloop.testing import Call, Hold, HttpError, Reply
from sureloop_cli.servers import free_port
from tests.console.tab import BOOK
from tests.harness import ROOT
from tests.harness.sites import HTTP, token
from tests.harness.waiting import until


def test_the_kit_against_a_gateway(site, model):
    def respond(request):
        if request.last["role"] == "tool":
            return HttpError(400) if "fail" in request.last_user_text else "Done."
        steps = {"book": BOOK, "hang": Reply("Well ", Hold(), "now."), "pick": Call("pick_colour")}
        return steps.get(request.last_user_text.partition(",")[0], "一二三 four 🙂 five six.")

    model.respond = respond
    env = os.environ | {"GATEWAY": site.gateways[0].url, "TOKEN": token("kit")}
    done = subprocess.run(
        ["node", Path(__file__).with_name("kit.mjs")], env=env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_react_example_approves_a_call_and_renders_its_card(open_tab, model, site, tmp_path):
    model.add(BOOK, "You meet Sam.", Reply("Well ", Hold(), "now."))
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = os.environ | {"SURELOOP_URL": site.gateways[0].url, "VITE_SURELOOP_TOKEN": token("react")}
    vite, folder = ROOT / "node_modules/.bin/vite", ROOT / "examples/react"
    subprocess.run(
        [vite, "build", "--outDir", tmp_path, "--minify", "false"], cwd=folder, env=env, check=True
    )
    command = [vite, "preview", "--outDir", tmp_path, "--host", "127.0.0.1", "--port", str(port)]

    def serving():
        with suppress(httpx.TransportError):
            return HTTP.get(url).is_success

    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE) as server:
        try:
            until(serving)
            tab = open_tab(url, signed_in=False)
            tab.page.get_by_label("Message").fill("Book Sam")
            tab.button("Send").click()
            tab.button("Approve").click()
            expect(tab.page.get_by_role("article").get_by_role("heading")).to_have_text("Meeting with Sam")
            expect(tab.page.get_by_role("article")).to_contain_text("8 March 2031")
            expect(tab.page.get_by_text("You meet Sam.")).to_be_visible()

            tab.page.get_by_label("Message").fill("More")
            tab.button("Send").click()
            expect(tab.page.get_by_text("Well")).to_be_visible()
            tab.button("Stop").click()
            until(lambda: model.requests[-1].abandoned)
        finally:
            server.kill()


def test_the_manuals_example_books_a_meeting(site, model):
    model.add(BOOK, "Booked.")
    [example] = re.findall(r"```js\n(.*?)```", (ROOT / "docs/guides/client.md").read_text(), re.S)
    script = f"const [baseUrl, token] = {[site.gateways[0].url, token('manual')]};\n{example}"
    done = subprocess.run(
        ["node", "--input-type=module"], input=script, cwd=ROOT, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("Meeting with Sam\n", "")
