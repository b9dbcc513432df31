"""Which of a toolbox's tools a prompt lists. Where they are too many, the model searches for them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, takewhile
from typing import Literal

from pydantic_core import to_json

from sureloop.protocol.text import dump_json, shorten
from sureloop.protocol.values import Outcome
from sureloop_agent_loop.core.builtins.load_skill import LOAD_SKILL
from sureloop_agent_loop.core.builtins.read_file import READ_FILE
from sureloop_agent_loop.core.builtins.read_result import READ_RESULT
from sureloop_agent_loop.core.builtins.search_tools import SEARCH_TOOLS, listing_of, ranked
from sureloop_agent_loop.core.prompt.conversation import Json
from sureloop_agent_loop.core.prompt.tokens import estimate_tokens
from sureloop_agent_loop.core.toolbox import Tool, Toolbox
from sureloop_platform.agents.own_tools import ASK_USER, OWN_TOOLSET_OF, PLATFORM

# OpenAI, Groq and others take 128 tools. Three places are kept for the built-in ones.
MOST_LISTED = 125
_FOUND_AT_ONCE = 8
_NAMES_HINTED = 60
_FRONTEND = "frontend"


class Offer:
    def __init__(
        self, toolbox: Toolbox, search: bool | Literal["auto"], found: Sequence[str], budget: int
    ) -> None:
        self._toolbox = toolbox
        self._budget = budget
        self._most = MOST_LISTED - len(toolbox.built_in.keys() & {ASK_USER.name, READ_FILE.name})
        server = [name for name in toolbox.allowed if name not in toolbox.frontend]
        self._listed = [*server, *toolbox.frontend]
        if SEARCH_TOOLS.name in toolbox.built_in and (search is True or self._too_many(self._listed)):
            # One request's many frontend tools must not hide the agent's own few, nor the other way round.
            few = [] if search is True else [server, list(toolbox.frontend)]
            self._listed = next((names for names in few if names and not self._too_many(names)), [])
            # Other agents are few, and a model would not think of searching for them.
            self._listed += [name for name in server if name not in self._listed and self._is_colleague(name)]
        self._unlisted = [name for name in toolbox.allowed if name not in self._listed]
        # When there is no room for all that was found, the oldest must be found again.
        unlisted = set(self._unlisted)
        self._found = self._that_fit([name for name in reversed(found) if name in unlisted])[::-1]

    def tools(self, *, reads_back: bool) -> list[Json]:
        """What is found comes last, so that the rest is a prefix which providers have cached."""
        built_in = self._toolbox.built_in
        wanted = {
            LOAD_SKILL.name: True,
            ASK_USER.name: True,
            READ_FILE.name: True,
            READ_RESULT.name: reads_back or bool(self._unlisted),
        }
        tools = [self._declared(name) for name in self._listed]
        tools += [_function(name, built_in[name]) for name in wanted if wanted[name] and name in built_in]
        if self._unlisted:
            toolsets = Counter(map(self._toolset_of, self._unlisted))
            counts = ", ".join(f"{toolset} ({count})" for toolset, count in toolsets.items())
            description = f"{SEARCH_TOOLS.description} The toolsets are: {shorten(counts, 700)}."
            tools.append(_function(SEARCH_TOOLS.name, SEARCH_TOOLS, description=description))
        return tools + [self._declared(name) for name in self._found]

    def search(self, query: str) -> tuple[Outcome, tuple[str, ...]]:
        """The result for the model, and the tools that are now to be listed too."""
        allowed = self._toolbox.allowed
        listings = [listing_of(self._toolset_of(n), n, tool.description) for n, tool in allowed.items()]
        matches = ranked(query, listings)
        best = self._that_fit(matches[:_FOUND_AT_ONCE])
        lines = ["You can now call:", *map(self._summary, best)] if best else ["No tool matches those words."]
        if others := matches[len(best) :] if best else _spread(self._unlisted):
            lines.append(f"Search by name to get others, such as: {', '.join(others[:_NAMES_HINTED])}.")
        new = [name for name in best if name not in self._listed and name not in self._found]
        if len(self._that_fit([*new, *self._found])) < len(new) + len(self._found):
            # The oldest are about to go, and those that this search found again must not be among them.
            new = [name for name in best if name not in self._listed]
        return Outcome(content=dump_json({"found": best}), for_model="\n".join(lines)), tuple(new)

    def _too_many(self, names: Sequence[str]) -> bool:
        """Searching among as few tools as one search finds saves nothing, and small models cannot do it."""
        limit = self._budget // (5 if len(names) > _FOUND_AT_ONCE else 2)
        sizes = (_size(_function(name, self._toolbox.allowed[name])) for name in names)
        return len(names) > self._most or any(total > limit for total in accumulate(sizes))

    def _that_fit(self, names: Sequence[str]) -> list[str]:
        """The first of these, up to two fifths of the budget together with those that are always listed."""
        if not names:
            return []
        room = self._budget * 2 // 5 - sum(map(_size, map(self._declared, self._listed)))
        totals = accumulate(0 if name in self._listed else _size(self._declared(name)) for name in names)
        fitting = sum(1 for _ in takewhile(lambda total: total <= room, totals))
        return list(names[: max(1, min(fitting, self._most - len(self._listed)))])

    def _declared(self, name: str) -> Json:
        tool = self._toolbox.allowed[name]
        if name in self._listed or not self._is_huge(name):
            return _function(name, tool)
        description = f"{shorten(tool.description, 300)} [{SEARCH_TOOLS.name} gave its whole definition.]"
        return _function(name, tool, description=description, parameters={"type": "object"})

    def _summary(self, name: str) -> str:
        """A definition that is too large to list comes as a result, which can be read in parts."""
        tool = self._toolbox.allowed[name]
        if name not in self._listed and self._is_huge(name):
            return f"- {name}: {dump_json(_function(name, tool)['function'])}"
        return f"- {name}: {shorten(' '.join(tool.description[:300].split()), 100)}"

    def _is_huge(self, name: str) -> bool:
        return _size(_function(name, self._toolbox.allowed[name])) > self._budget // 5

    def _is_colleague(self, name: str) -> bool:
        return self._toolbox.server[name].toolset == PLATFORM and name not in OWN_TOOLSET_OF

    def _toolset_of(self, name: str) -> str:
        toolset = _FRONTEND if name in self._toolbox.frontend else self._toolbox.server[name].toolset
        return OWN_TOOLSET_OF[name] if toolset == PLATFORM else toolset


def size_of_tools(tools: Iterable[Json]) -> int:
    return sum(map(_size, tools))


def _function(name: str, tool: Tool, **changes: object) -> Json:
    function = {"name": name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function | changes}


def _size(function: Json) -> int:
    return estimate_tokens(to_json(function).decode())


def _spread(names: list[str]) -> list[str]:
    """A sample from end to end, which shows the model what words the tools use."""
    return names[:: max(1, -(-len(names) // _NAMES_HINTED))]
