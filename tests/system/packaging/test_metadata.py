import re
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.harness import ROOT

MALICIOUS_LITELLM = ("1.82.7", "1.82.8", "1.107.0")


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]


def locked(name):
    """Each requirement, with its hashes on the same line."""
    lines = (ROOT / "requirements" / name).read_text().replace("\\\n", "").splitlines()
    return [line for line in lines if line.strip() and not line.strip().startswith("#")]


def test_both_distributions_list_the_same_sdk_dependencies():
    whole, sdk = project("."), project("libs/shared")
    listed = (ROOT / "pyproject.toml").read_text().partition("# What the services add")[0]
    assert [line for line in whole["dependencies"] if f'"{line}"' in listed] == sdk["dependencies"]
    assert (whole["version"], whole["requires-python"]) == (sdk["version"], sdk["requires-python"])


@pytest.mark.parametrize("name", ["run.txt", "test.txt"])
def test_a_lock_file_pins_every_dependency_by_hash_and_names_no_address(name):
    assert "://" not in (ROOT / "requirements" / name).read_text()
    pins = {}
    for line in locked(name):
        pin = re.match(r"([\w.-]+)==(\S+) .*--hash=sha256:[0-9a-f]{64}", line)
        assert pin, line
        assert not (pin[1] == "litellm" and pin[2] in MALICIOUS_LITELLM)
        pins[pin[1]] = pin[2]
    for requirement in map(Requirement, project(".")["dependencies"]):
        assert pins[requirement.name] in requirement.specifier, "Run: make lock"


def test_no_install_can_choose_a_malicious_litellm():
    [litellm] = [r for r in map(Requirement, project(".")["dependencies"]) if r.name == "litellm"]
    assert not list(litellm.specifier.filter(MALICIOUS_LITELLM))
