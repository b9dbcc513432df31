"""What must hold between agent files that name each other."""

import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.files import load_agents
from tests.cli.support import write

CHAIN = {"a": "agents: b", "b": "agents: c", "c": "agents: d"}


def project(folder, **files):
    for name, keys in files.items():
        write(folder / f"agents/{name}.yaml", f"instructions: Help.\n{keys}")
    return folder


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": "agents: [b]", "b": "agents: [a]"}, "a.yaml: `agents` makes a cycle: a → b → a"),
        ({"a": "agents: [a]"}, "a cycle: a → a"),
        (CHAIN | {"d": "agents: e", "e": ""}, "3 deep, and these are deeper: a → b → c → d → e"),
        (
            {"a": "agents: [biling]", "billing": ""},
            "names biling, which is no agent. Did you mean `billing`?",
        ),
        ({"a": "handoffs: [a]"}, "names the agent itself"),
        ({"a": "agents: [账单]", "账单": ""}, "providers refuse a tool called 账单"),
        ({"a": "handoffs: b\nchecks: {input: screen}", "b": ""}, "give both the same `checks`"),
        ({"a": "handoffs: b", "b": "output: {type: object}"}, "give both the same `output`"),
        (
            {"a": "agents: b\nchecks: {output: redact}", "b": "tools: ask_user"},
            "`ask_user` in b would get round",
        ),
        ({"a": "tools: hand_to_staff\noutput: {type: object}"}, "would not fit its `output`"),
        ({"a": "colleagues: {}"}, "`colleagues` is not a key"),
    ],
)
def test_a_fault_stops_start_up_and_check_finds_it(cli, tmp_path, files, message):
    with pytest.raises(SetupError) as refusal:
        load_agents([project(tmp_path, **files)])
    assert message in str(refusal.value)
    assert message in cli("check", tmp_path).stdout


def test_three_deep_and_handoffs_in_a_circle_are_fine(cli, tmp_path):
    staged = "agents: b\nhandoffs: d\nstages: [{name: s, tools: [b, transfer_to_d, hand_to_staff]}]\n"
    project(tmp_path, **CHAIN | {"a": staged + "finish: {requires: [{tool: b}]}", "d": "handoffs: a"})
    assert [it.name for it in load_agents([tmp_path])["a"].colleague_tools] == ["b", "transfer_to_d"]
    assert cli("check", tmp_path, "--strict").stdout.endswith("0 errors, 0 warnings.\n")
