"""Aliases for the names of tools and arguments that a model's provider refuses."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from sureloop.protocol.text import dump_json
from sureloop_agent_loop.models.port import Json, WrittenCall
from sureloop_agent_loop.models.traits import Traits


class Aliases:
    def __init__(self, functions: Sequence[Json], traits: Traits) -> None:
        self._pattern = traits.tool_names
        self._tools = _aliases([function["name"] for function in functions], traits.tool_names)
        self._arguments = {
            function["name"]: _aliases(function["parameters"]["properties"], traits.argument_names)
            for function in functions
        }

    def declared(self, function: Json) -> Json:
        name, schema = function["name"], function["parameters"]
        if aliases := self._arguments[name]:
            properties = {
                # The name may be all that says what the argument means.
                aliases.get(key, key): {"title": key} | value
                if key in aliases and value is not True
                else value
                for key, value in schema["properties"].items()
            }
            required = [aliases.get(key, key) for key in schema.get("required", ())]
            schema = schema | {"properties": properties, "required": required}
        return function | {"name": self._tools.get(name, name), "parameters": schema}

    def in_history(self, function: Json) -> Json:
        """A past call may name a tool that is no longer listed."""
        name = function["name"]
        alias = self._tools.get(name) or _aliases([name], self._pattern).get(name, name)
        return {"name": alias, "arguments": _with_keys(function["arguments"], self._arguments.get(name, {}))}

    def restored(self, call: WrittenCall) -> WrittenCall:
        name = _inverse(self._tools).get(call.name, call.name)
        arguments = _with_keys(call.arguments, _inverse(self._arguments.get(name, {})))
        return replace(call, name=name, arguments=arguments)


def _aliases(names: Iterable[str], pattern: str | None) -> dict[str, str]:
    """The hash keeps an alias from being another's name."""
    return {
        name: f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:56]}_{hashlib.sha256(name.encode()).hexdigest()[:6]}"
        for name in names
        if pattern and not re.fullmatch(pattern, name)
    }


def _with_keys(arguments: str, renamed: dict[str, str]) -> str:
    """Arguments that are not an object stay as they are, for the firewall to refuse."""
    if renamed:
        with suppress(ValueError, AttributeError, RecursionError):
            return dump_json({renamed.get(key, key): value for key, value in json.loads(arguments).items()})
    return arguments


def _inverse(aliases: dict[str, str]) -> dict[str, str]:
    return {alias: name for name, alias in aliases.items()}
