import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.files import load_agents
from tests.agent_loop.core.table import Table

SKILL = (
    "---\nname: refunds\ndescription: >\n  如何\n  退款\nlicense: MIT\n---\n\n# Refunds\n\n---\nAsk first.\n"
)


@pytest.fixture
def load(tmp_path):
    def load(files, agent=""):
        for name, content in {"agents/a.yaml": f"instructions: Help.\n{agent}", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_agents([tmp_path])["a"]

    return load


def offered(agent, **more):
    table = Table(**agent.model_dump(exclude_unset=True) | {"tools": []} | more)
    table.say()
    prompt = table.prompt()
    return [tool["function"]["name"] for tool in prompt.tools], "如何 退款" in prompt.messages[0]["content"]


@pytest.mark.parametrize(
    "saved",
    [SKILL, SKILL.encode("utf-8-sig"), SKILL.encode("utf-16"), SKILL.replace("\n", "\r\n"), "\n" + SKILL],
)
def test_a_skill_reads_the_same_however_it_was_saved(load, saved):
    files = {
        "a/b.txt": "b",
        "logo.png": b"\x89\xff",
        ".DS_Store": "x",
        "big.txt": "x" * 270_000,
        "SKILL.md": saved,
    }
    [skill] = load({f"skills/refunds/{name}": content for name, content in files.items()}).loaded_skills
    assert (skill.name, skill.description, skill.body) == (
        "refunds",
        "如何 退款",
        "# Refunds\n\n---\nAsk first.",
    )
    assert skill.files == {"a/b.txt": "b", "big.txt": None, "logo.png": None}


def test_without_skills_nothing_is_offered(load):
    assert offered(load({"skills/.keep": "", "skills/notes/todo.md": "x"})) == ([], False)
    agent = load({"skills/refunds/SKILL.md": SKILL})
    assert offered(agent) == (["load_skill"], True)
    assert offered(agent, stages=[{"name": "intent", "tools": []}]) == ([], False)
    assert offered(load({}, "skills: []")) == ([], False)


def test_a_changed_skill_is_a_new_version_of_the_agent(load):
    versions = {load({"skills/refunds/SKILL.md": text}).version for text in (SKILL, SKILL + "More.")}
    assert len(versions) == 2


@pytest.mark.parametrize(
    ("text", "agent", "message"),
    [
        ("# Refunds", "", "no front matter"),
        ("---\nname: refunds\n---\n", "", "no description"),
        ("---\n- a list\n---\n", "", "no description"),
        ("---\ndescription: Use it: always: now\n---\n", "", "not YAML"),
        (SKILL.replace("refunds", "other"), "", "must be the folder's name, refunds"),
        (SKILL + "x" * 270_000, "", "256 KiB at most"),
        (SKILL, "skills: refund", "no skills/refund/SKILL.md. Did you mean `refunds`"),
        (SKILL, "loaded_skills: []", "is not a key"),
    ],
    ids=range(8),
)
def test_a_mistake_is_named(load, text, agent, message):
    with pytest.raises(SetupError, match=message):
        load({"skills/refunds/SKILL.md": text}, agent)


def test_a_skill_as_long_as_published_ones_is_loaded_whole(load):
    text = "Step after step.\n" * 4400 + "The end."
    [skill] = load({"skills/refunds/SKILL.md": SKILL + text, "skills/refunds/more.md": text}).loaded_skills
    assert skill.body.endswith(text)
    assert skill.files == {"more.md": text}


def test_a_link_cannot_lead_out_of_the_folder(load, tmp_path):
    load({"skills/refunds/SKILL.md": SKILL, "secrets/key.txt": "hunter2"})
    (tmp_path / "skills/refunds/folder").symlink_to(tmp_path / "secrets")
    assert load({}).loaded_skills[0].files == {}
    (tmp_path / "skills/refunds/key.txt").symlink_to(tmp_path / "secrets/key.txt")
    with pytest.raises(SetupError, match="outside the skill's folder"):
        load({})
