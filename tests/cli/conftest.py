import os
import socket
from unittest import mock

import pytest
from typer.testing import CliRunner

from sureloop_cli.main import app


@pytest.fixture(autouse=True)
def own_folder_and_environment(tmp_path, monkeypatch):
    """Commands read `.env` and `agents/` from the current folder, and `.env` goes into the environment."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def cli():
    """Runs a command in this process."""

    def run(*arguments, input=None, **settings):
        env = {f"SURELOOP_{name.upper()}": value for name, value in settings.items()}
        return CliRunner().invoke(app, list(map(str, arguments)), input, env, catch_exceptions=False)

    return run


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can be listening on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
