"""Sureloop as a user gets it: installed in a fresh environment, and run far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sureloop.testing import Call, ScriptedModel
from tests.harness import ROOT
from tests.harness.sites import HTTP, Service

UV = Path(sys.executable).with_name("uv")
BOOK = Call("create_calendar_event", {"title": "Sam", "start_at": "tomorrow at 3pm"})
WITH_ONLY_THE_SDK = """
from unittest import TestCase
from sureloop import Toolset
from sureloop.testing import DevServer, ToolBench

shop = Toolset("shop")
shop.add(lambda: "paid", name="pay")
with ToolBench(shop) as bench:
    assert bench.call("pay").content == "paid"
with TestCase().assertRaisesRegex(ModuleNotFoundError, "only `sureloop-sdk` is installed"), DevServer():
    pass
"""
IMPORT_ALL = """
import importlib, sys
for name in sys.argv[1:]:
    importlib.import_module(name)
"""

# With an empty cache, every dependency is downloaded.
pytestmark = pytest.mark.timeout(900)


def run(*command, cwd, input=None):
    # No PYTHONPATH may lead back to the checkout, nor a hook's GIT_DIR to its repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    result = subprocess.run(command, cwd=cwd, env=env, input=input, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def path_without_node(folder):
    """Node.js may share its folder with git, so every other program is linked into a new one."""
    programs = {program.name: program for old in os.get_exec_path()[::-1] for program in Path(old).glob("*")}
    folder.mkdir()
    for name in programs.keys() - {"node", "npm"}:
        (folder / name).symlink_to(programs[name].absolute())
    return str(folder)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree's files, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "Everything"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def pins(tmp_path_factory):
    """The lock file without its hashes, which a wheel of our own or a git URL would not have."""
    path = tmp_path_factory.mktemp("pins") / "constraints.txt"
    lines = re.findall(r"^\w[^\\\n]*", (ROOT / "requirements/test.txt").read_text(), re.MULTILINE)
    path.write_text("\n".join(lines))
    return path


def build(project, pins, folder):
    run(UV, "build", project, "--python", sys.executable, "--build-constraints", pins, "-o", ".", cwd=folder)
    return next(folder.glob("*.whl"))


def files_in(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def files_of(*packages):
    return {str(p.relative_to(top.parent)) for top in packages for p in top.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def wheel(source, pins, tmp_path_factory):
    return build(source, pins, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def sdk_wheel(source, pins, tmp_path_factory):
    return build(source / "libs/shared", pins, tmp_path_factory.mktemp("sdk"))


@pytest.fixture
def install(pins, tmp_path):
    def install(what):
        run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path)
        constraints = ["--constraints", pins, "--build-constraints", pins]
        run(UV, "pip", "install", "--python", "venv", *constraints, what, cwd=tmp_path)
        return tmp_path / "venv/bin"

    return install


def test_the_wheel_holds_every_file_of_every_package(source, wheel):
    files = files_of(*source.glob("libs/*/sureloop*"), *source.glob("services/*/sureloop_*"))
    assert files >= {
        "sureloop_cli/bundled/agents/assistant.yaml",
        "sureloop_cli/local_model/chat_template.jinja",
        "sureloop_platform/db/migrations/0001_threads.py",
    }
    assert {name for name in files_in(wheel) if not name.startswith("sureloop_gateway/console/")} == files


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_the_main_job_runs_from_an_install(request, origin, source, install, tmp_path, monkeypatch):
    """The wheel is built with Node.js, and the git install without."""
    what = request.getfixturevalue("wheel") if origin == "wheel" else f"git+{source.as_uri()}"
    has_console = origin == "wheel" and shutil.which("npm") is not None
    monkeypatch.setenv("PATH", path_without_node(tmp_path / "bin"))
    scripts = install(what)
    elsewhere = tmp_path / "else where"
    elsewhere.mkdir()
    with ScriptedModel(BOOK, "You meet Sam tomorrow.") as model:
        dev = Service("dev", ["dev"], model.env | {"PYTHONPATH": ""}, elsewhere, [scripts / "sureloop"])
        try:
            dev.start()
            output = run(scripts / "sureloop", "chat", "--url", dev.url, cwd=elsewhere, input="book Sam\ny\n")
            page = HTTP.get(dev.url).raise_for_status().text
            assets = [HTTP.get(dev.url + path).status_code for path in re.findall(r'"(/assets/.*?)"', page)]
        finally:
            dev.kill()
    assert re.search(r"Approve\?.*/calendar/events/.*You meet Sam tomorrow\.", output, re.DOTALL)
    assert (set(assets), "needs Node.js" in page) == (({200}, False) if has_console else (set(), True))
    assert dev.log.read_text().rstrip().endswith(f"console: {dev.url}") == has_console


def test_the_sdks_wheel_holds_the_sureloop_package_and_nothing_else(source, sdk_wheel):
    assert files_in(sdk_wheel) == files_of(source / "libs/shared/sureloop")


def test_every_module_of_the_sdk_imports_with_only_its_dependencies_and_extras(sdk_wheel, install, tmp_path):
    python = install(f"{sdk_wheel}[mcp,mysql]") / "python"
    modules = {
        name.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        for name in files_in(sdk_wheel)
        if name.endswith(".py")
    }
    assert modules >= {"sureloop", "sureloop.tools.mcp", "sureloop.database.mysql"}
    # Importing this one runs the migrations, so only Alembic can.
    modules.remove("sureloop.database.alembic.env")
    run(python, "-c", IMPORT_ALL, *sorted(modules), cwd=tmp_path)


def test_the_sdk_installs_and_works_without_the_platform(sdk_wheel, install, tmp_path):
    python = install(sdk_wheel) / "python"
    installed = set(
        re.findall(r"^[\w-]+", run(UV, "pip", "freeze", "-p", python, cwd=tmp_path), re.MULTILINE)
    )
    assert "sureloop-sdk" in installed
    assert not installed & {"sureloop", "litellm", "fastapi"}
    assert "MODULE:TOOLSET" in run(python, "-m", "sureloop.tools", "--help", cwd=tmp_path)
    script = (
        "import sureloop.bus.kafka\nfrom sureloop.testing import ScriptedModel\nwith ScriptedModel(): pass"
    )
    run(python, "-c", script, cwd=tmp_path)
    run(python, "-c", WITH_ONLY_THE_SDK, cwd=tmp_path)
