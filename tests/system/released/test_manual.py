"""Every import, command, option and setting that the manual of release d0377f9 showed is still there."""

import importlib
import re
import subprocess
import sys
from importlib.metadata import entry_points

import yaml
from typer.testing import CliRunner

from tests.harness import ROOT
from tests.harness.sites import sureloop
from tests.system.released.stored import HERE

MANUAL = yaml.safe_load((HERE / "recorded/manual.yaml").read_text())


def words_of(text):
    return set(re.findall(r"[\w-]+", text))


def test_imports():
    for module, names in MANUAL["imports"].items():
        assert set(names) <= set(dir(importlib.import_module(module)))


def test_commands_and_their_options():
    [script] = entry_points(group="console_scripts", name="sureloop")
    for command, shown in MANUAL["commands"].items():
        env = {"COLUMNS": "200", "TERM": "dumb"}
        result = CliRunner().invoke(script.load(), [*command.split(), "--help"], env=env)
        assert result.exit_code == 0, command
        assert set(shown) <= words_of(result.output), command


def test_the_sdks_runner(tmp_path):
    command = [sys.executable, "-m", "sureloop.tools", "--help"]
    assert {"MODULE", "TOOLSET", "--port"} <= words_of(
        subprocess.check_output(command, cwd=tmp_path, text=True)
    )


def test_make_targets():
    rules = re.findall(r"^([\w -]+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(MANUAL["make"]) <= words_of(" ".join(rules))


def test_settings(tmp_path):
    """A name that nearly matches a setting gets a warning, which names that setting."""
    misspelt = {f"SURELOOP_{name}X": "1" for name in MANUAL["settings"]}
    known = re.findall(
        r"Did you mean SURELOOP_(\w+)", sureloop("token", "ada", env=misspelt, cwd=tmp_path).stderr
    )
    assert set(known) == set(MANUAL["settings"])
