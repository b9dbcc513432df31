"""The rules of tests/conftest.py, seen from a second pytest run."""

import os
import re
import subprocess
import sys

from tests.harness import ROOT

NEEDS_REDIS = """
import sys
sys.modules["rattler"] = None  # as if the `servers` extra were not installed

def test_it(redis): ...
"""

SEES_NO_KEYS = """
import os
from tests.harness.needs import set_aside
AT_IMPORT = dict(os.environ)

def test_it():
    assert not AT_IMPORT.keys() & {"OPENAI_API_KEY", "SURELOOP_MODEL"}
    assert set_aside().keys() >= {"OPENAI_API_KEY", "SURELOOP_MODEL"}
    assert "SURELOOP_SERVERS_CACHE" in AT_IMPORT
    assert AT_IMPORT["LITELLM_OFFLINE_MODE"] == "true"
"""

COSTS_MONEY = """
import pytest

@pytest.mark.live
def test_paid(): ...

def test_free(): ...
"""


def run_pytest(folder, source, *options, **environment):
    (folder / "test_inner.py").write_text(source)
    environment |= {
        "PYTHONPATH": str(ROOT),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "SURELOOP_SERVERS_CACHE": str(folder / "empty-cache"),
    }
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.conftest", *options],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_an_unobtainable_server_skips_under_a_banner_that_names_the_remedy(tmp_path):
    result = run_pytest(tmp_path, NEEDS_REDIS, CI="")

    assert result.returncode == 0, result.stdout
    assert "INCOMPLETE RUN: 1 skipped" in result.stdout
    assert "sureloop[servers]" in result.stdout


def test_an_unobtainable_server_fails_in_ci(tmp_path):
    result = run_pytest(tmp_path, NEEDS_REDIS, CI="true")

    assert result.returncode == 1
    assert "Cannot obtain Redis" in result.stdout
    assert "skipped" not in result.stdout


def test_paid_tests_run_only_when_asked_for_whatever_keys_are_exported(tmp_path):
    for option, ran in ("--thorough", ["free"]), ("--live", ["paid"]):
        result = run_pytest(tmp_path, COSTS_MONEY, option, "-v", TIKHUB_API_KEY="fake")
        assert re.findall(r"::test_(\w+) PASSED", result.stdout) == ran


def test_every_test_that_takes_the_real_keys_is_marked_live():
    readers = {
        path.name: "pytest.mark.live" in source
        for path in (ROOT / "tests").rglob("test_*.py")
        if re.search("set_aside|_ASIDE", source := path.read_text("utf-8"))
    }
    assert readers.keys() >= {"test_live.py", "test_dashscope.py"}
    assert all(readers.values()), readers


def test_keys_and_settings_are_gone_before_any_test_is_imported(tmp_path):
    result = run_pytest(
        tmp_path, SEES_NO_KEYS, OPENAI_API_KEY="fake", SURELOOP_MODEL="fake", LITELLM_OFFLINE_MODE="false"
    )

    assert result.returncode == 0, result.stdout
