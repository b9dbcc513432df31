import pytest

from benchmarks.speech.service import running
from benchmarks.speech.stand_in import StandIn


@pytest.fixture(autouse=True)
def _never_muted(monkeypatch):
    """On a slow machine, a test's wait for a partial must not end the sentence."""
    monkeypatch.setattr("sureloop_asr.live.MUTED_SECONDS", 600)
    monkeypatch.setattr("sureloop_asr.fun_asr.task.KEEP_ALIVE_SECONDS", 20)


@pytest.fixture
def dashscope(monkeypatch):
    monkeypatch.setattr("sureloop_asr.fun_asr.engine.RETRY_SECONDS", (0, 0))
    with StandIn() as stand_in:
        for name, value in stand_in.env.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield stand_in


@pytest.fixture
async def asr(dashscope):
    """The service, with the real DashScope SDK calling the stand-in."""
    async with running() as service:
        yield service
