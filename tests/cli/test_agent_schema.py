import json

import jsonschema_rs
import pytest
import yaml

from sureloop.runtime.errors import SetupError
from sureloop_cli.project.agent_schema import agent_schema
from sureloop_cli.project.folders import BUNDLED
from sureloop_platform.agents.files import agent_files, read_agent
from tests.cli.support import write
from tests.harness.sites import PROJECT

VALIDATOR = jsonschema_rs.validator_for(agent_schema())
GOOD = [
    "model: openai/a",
    "model: {name: a, fallbacks: b}",
    "model: {fallbacks: [b, {name: c, fallbacks: null}]}",
    "tools: shop.*",
    "tools: [shop.*, shop.add, add]",
    "scopes: admin",
    "skills: tone",
    "tools: null\nlimits:\nmodel:\ndescription:\nskills:\nstages:",
    "stages: [{name: a, tools: add, model: b}, {name: b, tools: null, model: {temperature: 0}}]",
    "finish: {requires: [{tool: a, voided_by: b}, {tool: [a, b], where: ok}]}",
    "triggers: [{name: a, topic: b.c, user: u, message: Hi, scopes: d}]",
]
BAD = [
    "tols: []",
    "loaded_skills: []",
    "tools: '*'",
    "tools: [shop.a*]",
    "tools: [a.b.c]",
    "tools: {shop: all}",
    "model: [a]",
    "model: {temperature: 3}",
    "model: {fallbacks: {name: a}}",
    "on_busy: wait",
    "limits: {steps: 0}",
    "limits: {steps: null}",
    "stages: [{task: a}]",
    "finish: {requires: [{tool: null}]}",
    "finish: {requires: [{tool: shop.*}]}",
    "triggers: [{name: a, user: u, message: Hi}]",
    "triggers: [{name: a, topic: b, secret_env: C, user: u, message: Hi}]",
]


@pytest.mark.parametrize(
    ("text", "is_good"),
    [
        *((f"instructions: Help.\n{keys}", keys in GOOD) for keys in GOOD + BAD),
        ("role: A clerk", True),
        ("description: No purpose.", False),
        ("instructions: ''", False),
    ],
)
def test_the_schema_and_the_loader_agree(tmp_path, text, is_good):
    try:
        loads = bool(read_agent(write(tmp_path / "a.yaml", text)))
    except SetupError:
        loads = False
    assert VALIDATOR.is_valid(yaml.safe_load(text)) == loads == is_good


@pytest.mark.parametrize("path", agent_files([BUNDLED, PROJECT]), ids=lambda path: path.stem)
def test_real_agents_fit(path):
    VALIDATOR.validate(yaml.safe_load(path.read_text()))


def test_the_printed_schema_is_valid_and_describes_every_key(cli):
    schema = json.loads(cli("schema").stdout)
    jsonschema_rs.meta.validate(schema)
    sections = [schema, *schema["definitions"].values()]
    assert [
        key for s in sections for key, value in s["properties"].items() if "description" not in value
    ] == []
