"""The manual's agent files are real, and its links lead somewhere."""

import re

import pytest
import yaml

from sureloop.testing import Call, ScriptedModel
from sureloop_platform.agents.spec import Agent, Guards, Limits
from tests.harness import ROOT
from tests.harness.client import Chat, approve
from tests.harness.sites import Dev

PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").rglob("*.md")),
    *ROOT.glob("services/video-*/README.md"),
]


def yaml_blocks(name):
    return [
        yaml.safe_load(block)
        for block in re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / name).read_text(), re.S)
    ]


def test_the_example_agents_are_valid():
    assert [len(Agent.model_validate(block).plan) for block in yaml_blocks("guides/agents.md")] == [
        1,
        1,
        3,
        1,
    ]


def test_the_documented_defaults_are_the_real_ones():
    assert yaml_blocks("reference/guards.md") == [
        {"limits": Limits().model_dump(), "guards": Guards().model_dump()}
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_page_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:|/)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(errors="replace"), re.M)
        assert anchor in [
            "",
            *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings),
        ]


def test_the_source_paths_that_pages_name_exist():
    named = {
        path.rstrip(".")
        for page in PAGES
        if page.name != "CHANGELOG.md"
        for path in re.findall(r"\b(?:libs|services|tests|benchmarks|docs)/[\w./-]*", page.read_text())
    }
    assert "libs/shared/sureloop/" in named
    assert {path for path in named if not (ROOT / path).exists()} == set()


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", index.read_text())}
    assert set(index.parent.rglob("*.md")) - listed == {index}


def test_the_readmes_project_refunds_after_approval(tmp_path):
    for name, source in re.findall(r"```\w+\n# (shop/\S+)\n(.*?)```", PAGES[0].read_text(), re.S):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(source)
    with (
        ScriptedModel(Call("refund", {"order_id": "7", "cents": 50}), "Done.") as model,
        Dev(tmp_path, model.env, [tmp_path / "shop"]) as site,
    ):
        chat = Chat(site, "support")
        assert chat.resume(approve(chat.say("refund").interrupts[0])).results == [
            "Refunded 50 cents of order 7."
        ]
