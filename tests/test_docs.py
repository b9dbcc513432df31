"""The manual's agent files are real, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
import yaml

from sureloop.agents.spec import Agent, Guards, Limits

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def yaml_blocks(name):
    return [
        yaml.safe_load(block)
        for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / name).read_text(), re.S)
    ]


def test_the_example_agents_are_valid():
    assert [len(Agent.model_validate(block).plan) for block in yaml_blocks("agents.md")] == [1, 3, 1]


def test_the_documented_defaults_are_the_real_ones():
    assert yaml_blocks("guards.md") == [{"limits": Limits().model_dump(), "guards": Guards().model_dump()}]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:|/)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings),
        ]
