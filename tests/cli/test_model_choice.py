import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_cli.serve.models import LOCAL, PROVIDER_MODELS, with_a_model
from sureloop_platform.agents.spec import Agent
from sureloop_platform.settings import Settings
from tests.harness import ROOT
from tests.harness.client import Chat
from tests.harness.sites import Dev

AGENTS = {"assistant": Agent(instructions="Help.")}


def choice(agents=AGENTS, **settings):
    said = []
    return with_a_model(Settings(**settings), agents, said.append).model, "".join(said)


@pytest.mark.parametrize("provider", ["dashscope", "openai", "anthropic", "openrouter", "gemini"])
def test_a_providers_key_chooses_one_of_its_models_and_says_so(provider):
    key = f"{provider.upper()}_API_KEY"
    os.environ[key] = "hunter2"
    model, said = choice()
    assert model.startswith(f"{provider}/")
    assert f"{model}, because {key} is set" in said
    assert "hunter2" not in said
    assert f"| `{key}` | `{model}` |" in (ROOT / "docs/reference/cli.md").read_text()


def test_a_named_model_comes_first_then_a_named_file_then_the_first_key():
    os.environ.update(dict.fromkeys(PROVIDER_MODELS, "key"))
    assert choice(model="openai/mine", local_model_file="my.gguf")[0] == "openai/mine"
    assert choice(local_model_file="my.gguf") == (LOCAL, "Model: my.gguf")
    assert choice()[0].startswith("dashscope/")


def test_without_a_key_the_model_is_local():
    os.environ["OPENAI_API_KEY"] = " "
    assert choice()[0] == LOCAL


def test_nothing_is_chosen_when_every_agent_names_its_model():
    assert choice({"own": Agent(instructions="Help.", model="openai/own")}) == (None, "")


def test_a_key_for_an_unnamed_model_is_not_sent_to_a_guess():
    os.environ["OPENAI_API_KEY"] = "key"
    with pytest.raises(SetupError, match="SURELOOP_MODEL_API_KEY is set, but not SURELOOP_MODEL"):
        choice(model_api_key="another provider's")


class Refusing(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_error(403)

    do_GET = do_HEAD


def test_after_a_failed_download_http_is_served_and_runs_say_how_to_set_a_model(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "XDG_CACHE_HOME": str(tmp_path / "cache"),
        }
        try:
            with Dev(tmp_path, env, projects=()) as site:
                chat = Chat(site, "assistant")
                run = chat.say("hello")
                assert run.outcome == "model_failed"
                assert "set SURELOOP_MODEL" in run.events[-1]["message"]
                assert chat.history()["status"] == "failed"
                assert site.services[0].is_ready()
                assert site.services[0].stop() == 0
        finally:
            hub.shutdown()
