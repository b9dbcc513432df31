"""What `python -m sureloop.tools` finds to serve."""

import sys

import pytest

from sureloop.runtime.errors import SetupError
from sureloop.tools.__main__ import find_toolsets


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "tools").mkdir()
    two = (
        "from sureloop import Toolset\nshop = alias = Toolset('shop')\ndepot = Toolset('depot')\nlimit = 3\n"
    )
    (tmp_path / "team.py").write_text(two)
    (tmp_path / "tools/_shared.py").write_text("")
    (tmp_path / "tools/calendar.py").write_text("from . import _shared\n" + two, encoding="utf-8-sig")
    (tmp_path / "empty.py").write_text("")
    (tmp_path / "broken.py").write_text("\n{}['API_KEY']")
    yield
    for name in [name for name in sys.modules if name.split(".")[0] in ("team", "sureloop_project")]:
        del sys.modules[name]


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("team:shop", ["shop"]),
        ("team.shop", ["shop"]),
        ("team", ["shop", "depot"]),
        ("tools/calendar.py", ["shop", "depot"]),
        ("tools/calendar.py:depot", ["depot"]),
    ],
)
def test_a_module_or_a_file_is_found_from_the_current_folder(target, names):
    assert [toolset.name for toolset in find_toolsets(target)] == names


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("teem:shop", "No module named 'teem'"),
        ("teem.py", "No such file"),
        ("team:shoop", "no attribute 'shoop'"),
        ("team:limit", "is not a Toolset"),
        ("empty.py", "holds no Toolset"),
        ("broken.py", r"KeyError: 'API_KEY' \(.*broken.py, line 2\)"),
    ],
)
def test_what_cannot_be_served_is_explained(target, cause):
    with pytest.raises(SetupError, match=cause):
        find_toolsets(target)
