"""A direct call needs an agent that lists the tool, and that the caller may use."""

import pytest

from tests.gateway.support import problem
from tests.harness.client import Chat
from tests.harness.sites import Dev

TOOLS = """
from sureloop import Toolset

staff, shop = Toolset("staff"), Toolset("shop")

def tool(name):
    async def function() -> int:
        "Gives a number."
        return 7
    function.__name__ = name
    return function

for name in ("salary", "hours", "unlisted", "search"):
    staff.add(tool(name), effect="read", direct=True)
shop.add(tool("search"), effect="read", direct=True)
"""
AGENTS = {
    "hr": "scopes: [hr]\ntools: [staff.salary, staff.search]",
    "public": "stages:\n- {name: look, instructions: Look., tools: [hours, search]}",
}


@pytest.fixture(scope="module")
def own_site(scripted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("direct")
    for path, text in {
        "tools/staff.py": TOOLS,
        **{f"agents/{name}.yaml": f"instructions: Help.\n{text}\n" for name, text in AGENTS.items()},
    }.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    with Dev(folder, scripted.env, [folder]) as site:
        yield site


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [("", {"hours"}), ("hr", {"hours", "salary", "search"}), ("*", {"hours", "salary", "search"})],
)
def test_only_the_tools_of_ones_own_agents_can_be_called(own_site, scope, allowed):
    chat = Chat(own_site, "public", scope=scope)
    for name in ("salary", "hours", "unlisted", "search"):
        response = chat.request("POST", f"/v1/tools/staff/{name}", json={})
        if name in allowed:
            assert response.json()["content"] == "7"
        else:
            assert problem(response) == (403, "not_allowed", None)
    assert {t["name"] for t in chat.request("GET", "/v1/tools").json()["tools"] if t["direct"]} == allowed
