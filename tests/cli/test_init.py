import json
import os
import re
import subprocess
import sys

import jsonschema_rs
import yaml

from tests.cli.support import write
from tests.harness import ROOT
from tests.harness.sites import _BYTECODE


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_project_checks_clean_and_its_tests_and_the_manuals_pass(cli, tmp_path):
    assert cli("init", "my shop").stdout.endswith(" dev --dir 'my shop'\n")
    project = tmp_path / "my shop"
    checked = cli("check", project, "--strict")
    assert checked.stdout == "Loaded 1 agent, 1 toolset and 1 skill: 0 errors, 0 warnings.\n"
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guides/testing.md").read_text(), re.S)
    write(project / "tests/test_manual.py", "\n".join(code for code in examples if "def test_" in code))
    tested = subprocess.run(
        [sys.executable, "-P", "-m", "pytest"],
        cwd=project,
        env=os.environ | _BYTECODE | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert " 11 passed in " in tested.stdout, tested.stdout


def test_the_agent_fits_the_schema_that_it_points_editors_at(cli, tmp_path):
    cli("init")
    text = (tmp_path / "agents/support.yaml").read_text()
    schema = tmp_path / "agents" / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    jsonschema_rs.validate(json.loads(schema.read_text()), yaml.safe_load(text))


def test_the_image_installs_only_a_file_and_drops_root(cli, tmp_path):
    cli("init")
    dockerfile = (tmp_path / "Dockerfile").read_text()
    assert re.findall(r"pip install (?:--\S+ )*(.*)", dockerfile) == ["/tmp/wheels/sureloop_sdk-*.whl"]
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["10001"]
    assert ".env" in (tmp_path / ".gitignore").read_text().split()


def test_nothing_is_overwritten(cli, tmp_path):
    write(tmp_path / "README.md", "Mine.")
    (tmp_path / "Dockerfile").symlink_to(tmp_path / "elsewhere")
    assert "Kept your own README.md" in cli("init").stdout
    write(tmp_path / "tools/orders.py", "# Edited.")
    before = contents(tmp_path)
    assert "Wrote" not in cli("init").stdout
    assert contents(tmp_path) == before
    assert before[tmp_path / "README.md"] == b"Mine."
    assert not (tmp_path / "elsewhere").exists()


def test_a_file_in_a_folders_place_is_named(cli, tmp_path):
    write(tmp_path / "tools", "")
    result = cli("init")
    assert result.exit_code == 1
    assert "Cannot make the folder tools (a file has that name)" in result.output
