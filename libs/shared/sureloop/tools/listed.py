"""For tools that something else lists, as an MCP server does: which are offered, and under which names."""

import difflib
import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NoReturn

from sureloop.protocol.manifests import overflow
from sureloop.protocol.record import replace
from sureloop.protocol.text import clean_text, shorten
from sureloop.protocol.values import ToolSpec
from sureloop.tools.arguments.schemas import usable_name
from sureloop.tools.arguments.signature import Signature
from sureloop.tools.masks import Masks
from sureloop.tools.toolset import DeclaredTool, ToolOptions, Toolset, declare

logger = logging.getLogger(__name__)


class ListedToolset(Toolset):
    """`defaults` are options for every tool, and `overrides` for one. Tools go by the source's names."""

    discovers_tools = True
    # How messages name what lists the tools, and one of those.
    _source: str
    _one_tool: str
    # Whether the source itself may make a tool ask for approval.
    _source_may_ask = False

    def __init__(
        self,
        name: str,
        *,
        only: Collection[str] | None,
        defaults: ToolOptions,
        overrides: Mapping[str, ToolOptions] | None,
        untrusted: bool | None,
    ) -> None:
        super().__init__(name, untrusted=untrusted)
        self._defaults: ToolOptions = {"untrusted": untrusted, **defaults}
        self._overrides = dict(overrides or {})
        self._only = only
        self._problems: list[str] = []
        self._remarks: list[str] = []
        self._logged: set[str] = set()

    @property
    def remarks(self) -> list[str]:
        return self._remarks

    def add(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            f"Toolset {self.name} has its {self._source}'s tools. Put your own in another Toolset."
        )

    def as_configured(self, spec: ToolSpec) -> ToolSpec | None:
        """A tool that was listed earlier, under today's options, without asking the source."""
        named = (*self._overrides, *(self._only or ()))
        own = [
            it
            for it in named
            if spec.name in (self._options(it).get("name"), usable_name(it), usable_name(it, marked=True))
        ]
        # Only the source knows which tool `POST /orders` is.
        if any(" " in it for it in named):
            return spec
        if self._only is not None and set(own).isdisjoint(self._only):
            return None
        theirs = next(iter(own), spec.name)
        effect = self._overrides.get(theirs, {}).get("effect", spec.effect)
        options = self._options(theirs) | {"name": spec.name, "effect": effect}
        if self._source_may_ask and spec.approval == "always" and options.get("approval") is None:
            options["approval"] = "always"
        now = declare(self.name, lambda: None, Signature(lambda: None), options).spec
        rules = ("effect", "approval", "approver", "runner_asks", "repeatable", "scopes")
        return replace(spec, **{rule: getattr(now, rule) for rule in rules})

    def _check_options(self) -> None:
        """A mistake shows at import, not when the source first answers."""
        if isinstance(self._only, str):
            raise ValueError("`only` is a list of names")
        if self._defaults.keys() & {"name", "description"}:
            raise ValueError("`name` and `description` go in `overrides`")
        for tool in ("defaults", *self._overrides):
            options = {"name": usable_name(tool), **self._options(tool)}
            if options.get("transactional"):
                raise ValueError(f"{self._one_tool} cannot be transactional")
            declare(self.name, lambda: None, Signature(lambda: None), options)

    def _options(self, tool: str) -> dict[str, Any]:
        return {**self._defaults, **self._overrides.get(tool, {})}

    def _wanted(self, served: Collection[str]) -> tuple[list[str], list[str]]:
        """The tools that the author wants, and a problem for each configured name that the source lacks."""
        problems, withheld = [], set()
        for where, names in (("overrides", self._overrides), ("only", self._only or ())):
            for name in sorted(set(names) - set(served)):
                problem = f"`{where}` names {name!r}, which the {self._source} does not have."
                for meant in difflib.get_close_matches(name, served, n=1):
                    problem += f" Did you mean {meant!r}?"
                    if where == "overrides" and meant not in names and _guards(self._overrides[name]):
                        # It may have lost a safeguard.
                        problem += " It is left out until this is mended."
                        withheld.add(meant)
                problems.append(problem)
        # In a fixed order, since tools are part of the prompt's prefix.
        offered = sorted(set(served) - withheld)
        return [name for name in offered if self._only is None or name in self._only], problems

    def _offer(
        self, wanted: Sequence[str], make: Callable[[str, str], DeclaredTool]
    ) -> tuple[dict[str, DeclaredTool], dict[str, str]]:
        """The tools that can be offered, and why each other one cannot. `make` takes their name and ours."""
        names = self._names(wanted)
        tools: dict[str, DeclaredTool] = {}
        taken_by: dict[str, str] = {}
        reasons: dict[str, str] = {}
        for theirs, ours in names.items():
            try:
                if ours in tools:
                    raise ValueError(f"another tool is also called {ours}")
                tools[ours], taken_by[ours] = make(theirs, ours), theirs
            except ValueError as error:
                reasons[theirs] = str(error)
        for ours in sorted(overflow([tool.spec for tool in tools.values()])):
            del tools[ours]
            reasons[taken_by[ours]] = "the toolset is too large. Choose tools with `only`"
        return tools, {name: f"{label(name)} is left out, because {why}." for name, why in reasons.items()}

    def _names(self, wanted: Sequence[str]) -> dict[str, str]:
        """A name that was valid, or was chosen in `overrides`, never gives way to a made-up one."""
        chosen = {name: self._options(name).get("name") for name in wanted}
        first = {name: chosen[name] or usable_name(name) for name in wanted}
        uses = Counter(first.values())
        return {
            theirs: ours
            if uses[ours] == 1 or ours in (theirs, chosen[theirs])
            else usable_name(theirs, marked=True)
            for theirs, ours in first.items()
        }

    def _note(self, problems: list[str], remarks: list[str], masks: Masks) -> None:
        self._problems, self._remarks = (
            [clean_text(masks.hide(f"Toolset {self.name}: {text}")) for text in texts]
            for texts in (problems, remarks)
        )

    def _log_news(self) -> None:
        for level, texts in ((logging.ERROR, self._problems), (logging.WARNING, self._remarks)):
            for text in texts:
                if text not in self._logged:
                    logger.log(level, "%s", text)
        self._logged = {*self._problems, *self._remarks}


def label(name: str) -> str:
    return repr(shorten(name, 100))


def _guards(options: ToolOptions) -> bool:
    return bool(
        options.get("approval", "never") != "never"
        or options.get("approver")
        or options.get("scopes")
        or options.get("untrusted")
        or options.get("effect", "read") != "read"
    )
