import pytest

from sureloop.runtime.errors import SetupError
from sureloop_platform.agents.files import load_agent, load_agents
from tests.cli.support import write

AGENT = "instructions: |\n  帮助用户。\n  Be brief.\ntools: [calendar.*]\nlimits:\n  steps: 3\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("space", [" ", "\xa0"])
def test_an_agent_is_the_same_however_its_file_was_saved(tmp_path, encoding, newline, space):
    path = tmp_path / "helper.yaml"
    path.write_text(AGENT.replace(" ", space), encoding, newline=newline)
    agent = load_agent(path)
    assert (agent.instructions, agent.tools) == ("帮助用户。\nBe brief.\n", ("calendar.*",))
    assert agent.limits.steps == 3


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("limits: {step: 3}", "`limits.step` is not a key. Did you mean `steps`?"),
        ("stages: [{name: a, finish: {requires: [{tool: x, were: y}]}}]", "Did you mean `where`?"),
        ("model: {fallbacks: [{nmae: x}]}", "`model.fallbacks[0].nmae` is not a key. Did you mean `name`?"),
        ("on_busy: Queue", "`on_busy` cannot be 'Queue'. Did you mean `queue`?"),
        ("stages: [{task: Act.}]", "`stages[0].name` is missing"),
        ("limits: {steps: 0}", "`limits.steps`: expected greater than or equal to 1"),
        ("role: no", "`role`: YAML reads this as False, not as text. Put it in quotes."),
        ("instructions: Again.", "line 2: `instructions` appears twice"),
        (
            "goal: Note: be brief",
            "line 2: mapping values are not allowed here. Indent with spaces, and quote",
        ),
        ("limits:\n\tsteps: 3", "line 3: YAML allows no tab here"),
        ("```", "line 2: this is a Markdown fence"),
        ("limits: {steps: 0x_}", "line 2: this value is unreadable"),
        ("---\ninstructions: Two.", "expected one set of keys"),
        pytest.param("goal: " + "[" * 1000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_named_with_the_place_and_the_remedy(tmp_path, rest, message):
    path = write(tmp_path / "helper.yaml", f"instructions: Help.\n{rest}\n")
    with pytest.raises(SetupError) as refusal:
        load_agent(path)
    assert str(refusal.value).startswith(str(path))
    assert message in str(refusal.value)


def test_what_looks_like_a_date_is_text(tmp_path):
    path = write(tmp_path / "helper.yaml", "instructions: Help.\ndescription: 2026-13-45\n")
    assert load_agent(path).description == "2026-13-45"


def test_a_file_in_an_unknown_encoding_is_refused(tmp_path):
    (tmp_path / "helper.yaml").write_text(AGENT, "gbk")
    with pytest.raises(SetupError, match="Save it again as UTF-8"):
        load_agent(tmp_path / "helper.yaml")


def test_an_editors_leftovers_are_ignored_but_an_added_txt_is_not(tmp_path):
    for name in ("helper.yaml", "._helper.yaml", "helper.yaml~", "README.md"):
        write(tmp_path / "agents" / name, "instructions: Help.")
    assert list(load_agents([tmp_path])) == ["helper"]
    write(tmp_path / "agents/other.yaml.txt", "instructions: Help.")
    with pytest.raises(SetupError, match=r"Rename it to other\.yaml"):
        load_agents([tmp_path])
