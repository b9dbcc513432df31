import asyncio
import threading
from contextlib import closing

import pytest

from sureloop_platform.model_cache.machine import cache_folder
from tests.cli.local_model.hub import Hub
from tests.cli.local_model.support import SMALL, WARM_UP, Watched, client_for, until
from tests.harness.needs import unobtainable


@pytest.fixture(scope="package")
def small_model():
    """The real model, downloaded and converted into the user's cache unless it is there already."""
    with closing(Watched(warm_up=WARM_UP)) as model:
        model.start()
        until(lambda: model.said("is ready") or model.said("SURELOOP_MODEL,"))
        if model.said("could not be downloaded"):
            unobtainable(SMALL, model.lines[-1])
        yield model


@pytest.fixture(scope="package")
def small_gguf(small_model):
    return cache_folder() / "models" / "HuggingFaceTB--SmolLM2-135M-Instruct.Q4_0.gguf"


@pytest.fixture
def server(small_model):
    with client_for(asyncio.run(small_model.endpoint())) as client:
        yield client


@pytest.fixture
def hub(monkeypatch):
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        yield hub
        hub.flowing.set()
        hub.shutdown()


@pytest.fixture
def models(tmp_path, monkeypatch):
    """The models folder of an empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "sureloop" / "models"


@pytest.fixture
def start(models):
    started = []

    def start(gguf=None, **options):
        started.append(Watched(gguf, **options))
        started[-1].start()
        return started[-1]

    yield start
    for model in started:
        model.close()
