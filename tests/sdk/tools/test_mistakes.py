"""A new developer's slips, and what is said about them."""

import sqlite3
import sys
from collections.abc import Callable

import pytest

from sureloop import McpToolset, Toolset
from sureloop.runtime.errors import SetupError
from sureloop.tools.__main__ import find_toolsets
from sureloop_cli.project.folders import project_toolsets
from tests.cli.support import write


@pytest.fixture
def runner_loads(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield lambda path: find_toolsets(str(path))
    for name in [name for name in sys.modules if name.partition(".")[0] == "sureloop_project"]:
        del sys.modules[name]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_that_python_cannot_decode_is_named_with_the_cure(tmp_path, runner_loads, encoding):
    shop = write(tmp_path / "tools/shop.py", "from . import _words")
    (tmp_path / "tools/_words.py").write_bytes("WORD = 'café'\r\n".encode(encoding))
    for load in (lambda: project_toolsets([tmp_path]), lambda: runner_loads(shop)):
        with pytest.raises(SetupError, match=r"_words\.py.*Save it again as UTF-8"):
            load()


def test_a_runner_refuses_two_toolsets_of_one_name(tmp_path, runner_loads):
    source = "from sureloop import Toolset\na, b = Toolset('shop'), Toolset('shop')"
    with pytest.raises(SetupError, match="two toolsets called shop"):
        runner_loads(write(tmp_path / "twins.py", source))


@pytest.mark.parametrize("kind", [sqlite3.Connection, Callable[[], str]])
def test_an_argument_that_json_cannot_hold_is_explained(kind):
    def find(client: kind): ...

    with pytest.raises(ValueError, match=r"^Tool shop\.find: a model cannot write .*`ctx\.state`$"):
        Toolset("shop").add(find)


def test_a_timeout_is_a_number():
    with pytest.raises(ValueError, match=r"shop\.find: timeout"):
        Toolset("shop").add(lambda: None, name="find", timeout=None)


def test_one_name_in_not_secret_cannot_reveal_another():
    with pytest.raises(ValueError, match="`not_secret` is a list"):
        McpToolset("notes", command=["notes"], env={"KEY": "hunter22"}, not_secret="KEY_FOLDER")
