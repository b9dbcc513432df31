"""`sureloop tools list`, `off` and `on`."""

import asyncio
import difflib
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path

from sureloop.bus import create_bus
from sureloop.protocol.text import clean_text
from sureloop.protocol.values import EVERY_TOOL, TOOL_NAME, TOOLSET_NAME, ToolSpec
from sureloop.runtime.errors import Outage, SetupError
from sureloop_cli.ops.on_call.audit import audited
from sureloop_cli.ops.on_call.output import Row, print_json, print_table, say, visible
from sureloop_cli.ops.on_call.records import Records
from sureloop_cli.project.folders import bundled_toolsets, project_folders, project_toolsets
from sureloop_platform.catalog.switches import POLL_SECONDS, Switch, Switches
from sureloop_platform.catalog.toolsets import Catalog
from sureloop_platform.locales import iso_time
from sureloop_platform.settings import Settings

_KAFKA_SECONDS = 10


@dataclass(frozen=True)
class _Known:
    toolsets: Mapping[str, Sequence[ToolSpec]]
    # By toolset: `up` or `down`. Only Kafka can tell.
    runners: Mapping[str, str] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [
            f"{toolset}.{tool}"
            for toolset, specs in self.toolsets.items()
            for tool in (EVERY_TOOL, *(spec.name for spec in specs))
        ]


async def print_tools(
    records: Records, settings: Settings, folders: Sequence[Path], *, as_json: bool
) -> None:
    switches = {switch.name: switch for switch in await Switches(records.database).all()}
    known = await _known(settings, folders) or _Known({})
    rows = [
        {
            "tool": (name := f"{toolset}.{spec.name}"),
            "effect": spec.effect,
            "runner": known.runners.get(toolset),
        }
        | _position(switches.get(name) or switches.get(f"{toolset}.{EVERY_TOOL}"))
        for toolset, specs in known.toolsets.items()
        for spec in specs
    ]
    listed = {row["tool"] for row in rows}
    rows += [
        {"tool": name, "effect": None, "runner": known.runners.get(switch.toolset)} | _position(switch)
        for name, switch in switches.items()
        if name not in listed
    ]
    rows.sort(key=lambda row: str(row["tool"]))
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, ("tool", "effect", "runner", "switch", "since", "reason"))
    else:
        say("No tool is known, and none is switched off.")


async def switch_off(
    records: Records, settings: Settings, folders: Sequence[Path], name: str, reason: str, *, force: bool
) -> None:
    toolset, tool = _parse(name)
    full = f"{toolset}.{tool}"
    # A typo must not leave someone believing that a dangerous tool is off.
    if not force and (known := await _known(settings, folders)) and full not in known.names:
        close = [n for n in known.names if n.endswith(f".{name}")] or difflib.get_close_matches(
            full, known.names
        )
        raise SetupError(
            f"Nothing was switched off: {name} is not a known tool or toolset. "
            + (f"Did you mean {close[0]}? " if close else "")
            + ("" if settings.kafka_servers else "Name its project with --dir. ")
            + "--force switches it off all the same."
        )
    async with audited(records, "tools.off", tool=full, reason=reason):
        await Switches(records.database).off(toolset, tool, clean_text(reason))
    say(f"{full} is off. New calls are refused within {POLL_SECONDS} s. Calls that were sent already go on.")


async def switch_on(records: Records, name: str) -> None:
    toolset, tool = _parse(name)
    switches, full = Switches(records.database), f"{toolset}.{tool}"
    async with audited(records, "tools.on", tool=full):
        was_off = await switches.on(toolset, tool)
    left = [switch.name for switch in await switches.all()]
    if f"{toolset}.{EVERY_TOOL}" in left:
        raise SetupError(f"{full} is still off, with its whole toolset. Run: sureloop tools on {toolset}")
    say(f"{full} is on." if was_off else f"{full} was not off.")
    if left:
        say(f"Still off: {', '.join(left)}")


def _parse(name: str) -> tuple[str, str]:
    toolset, dot, tool = name.partition(".")
    tool = tool if dot else EVERY_TOOL
    if not (re.fullmatch(TOOLSET_NAME, toolset) and (tool == EVERY_TOOL or re.fullmatch(TOOL_NAME, tool))):
        raise SetupError(
            f"Expected TOOLSET or TOOLSET.TOOL, as in `sureloop tools list`, not {visible(name)}"
        )
    return toolset, tool


def _position(switch: Switch | None) -> Row:
    if switch is None:
        return {"switch": "on", "since": None, "reason": None}
    return {"switch": "off", "since": iso_time(switch.at), "reason": switch.reason}


async def _known(settings: Settings, folders: Sequence[Path]) -> _Known | None:
    """None while Kafka is down, which must not stand in the way of a switch."""
    if not settings.kafka_servers:
        toolsets = [*bundled_toolsets(), *project_toolsets(project_folders(folders))]
        return _Known({toolset.name: toolset.specs for toolset in toolsets})
    catalog = Catalog()
    try:
        async with AsyncExitStack() as stack, asyncio.timeout(_KAFKA_SECONDS):
            bus = create_bus(settings)
            stack.push_async_callback(bus.close)
            await bus.start()
            stack.push_async_callback(await bus.watch_manifests(catalog.hear))
    except (Outage, SetupError, TimeoutError) as error:
        print(f"Tools' names cannot be looked up. {str(error) or 'Kafka does not answer.'}", file=sys.stderr)
        return None
    offline = catalog.offline()
    return _Known(catalog.toolsets, {name: "down" if name in offline else "up" for name in catalog.toolsets})
