"""The commands' options. Each imports what it needs when it runs, so that `--help` is quick."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from sureloop_cli.ops.on_call.records import Records
    from sureloop_platform.settings import Settings

threads = typer.Typer(help="Find, read and cancel any user's threads.", no_args_is_help=True)
calls = typer.Typer(help="Tool calls that need a person.", no_args_is_help=True)
tools = typer.Typer(help="List tools, and switch them off and on.", no_args_is_help=True)
erasures = typer.Typer(help="Erasures of users that have not finished.", no_args_is_help=True)

_DATA = Path(".sureloop")
Data = Annotated[Path, typer.Option(file_okay=False, help="The data folder of `sureloop dev`.")]
Folders = Annotated[
    list[Path] | None,
    typer.Option("--dir", exists=True, file_okay=False, help="Without Kafka, a project folder to look in."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Content = Annotated[bool, typer.Option("--content", help="Also show what users, models and tools wrote.")]
ThreadName = Annotated[
    list[str], typer.Argument(metavar="KEY | USER ID", help="The key is as logs carry it.")
]
Tenant = Annotated[str | None, typer.Option(help="The tenant of USER, who is then named by their `sub`.")]
ToolName = Annotated[str, typer.Argument(metavar="TOOLSET[.TOOL]")]


def with_records(data: Path, work: Callable[["Records", "Settings"], Awaitable[None]]) -> None:
    from sureloop.process import exit_on_mistakes
    from sureloop_cli.ops.on_call.records import open_records
    from sureloop_platform.settings import load_settings

    async def run(settings: "Settings") -> None:
        async with open_records(settings, data) as records:
            await work(records, settings)

    # We say what went wrong, and only once.
    logging.getLogger("aiokafka").setLevel("CRITICAL")
    with exit_on_mistakes():
        asyncio.run(run(load_settings()))


@threads.command()
def stuck(
    grace: Annotated[float, typer.Option(min=0, help="Seconds for which a thread may be late.")] = 30,
    running: Annotated[float, typer.Option(min=0, help="Seconds for which a turn may run on end.")] = 900,
    data: Data = _DATA,
    as_json: AsJson = False,
) -> None:
    """List the threads that are overdue, or have run for far too long."""
    from sureloop_cli.ops.on_call.stuck import print_stuck

    with_records(data, lambda records, _: print_stuck(records, grace=grace, running=running, as_json=as_json))


@threads.command()
def show(
    name: ThreadName,
    tenant: Tenant = None,
    last: Annotated[int, typer.Option(min=1, max=10**9, help="How many entries to show.")] = 200,
    content: Content = False,
    data: Data = _DATA,
    as_json: AsJson = False,
) -> None:
    """Show a thread's state and timeline, with trace ids."""
    from sureloop_cli.ops.on_call.timeline import print_thread

    with_records(
        data,
        lambda records, _: print_thread(records, name, tenant, last=last, content=content, as_json=as_json),
    )


@threads.command()
def cancel(
    name: ThreadName,
    tenant: Tenant = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for it to stop.")] = 30,
    data: Data = _DATA,
) -> None:
    """Cancel a thread's current run, and those that are queued."""
    from sureloop_cli.ops.on_call.cancel import cancel_thread

    with_records(data, lambda records, settings: cancel_thread(records, settings, name, tenant, wait=wait))


@calls.command()
def unknown(
    hours: Annotated[float | None, typer.Option(min=0.001, help="Only those of the last hours.")] = None,
    content: Content = False,
    data: Data = _DATA,
    as_json: AsJson = False,
) -> None:
    """List the calls that ended as `outcome_unknown`, and that no late result has settled."""
    from sureloop_cli.ops.on_call.unknown_calls import print_unknown_calls

    with_records(
        data, lambda records, _: print_unknown_calls(records, hours=hours, content=content, as_json=as_json)
    )


@tools.command("list")
def list_tools(folders: Folders = None, data: Data = _DATA, as_json: AsJson = False) -> None:
    """List each tool, whether its runner is up, and whether it is switched off."""
    from sureloop_cli.ops.on_call.tools import print_tools

    with_records(
        data, lambda records, settings: print_tools(records, settings, folders or [], as_json=as_json)
    )


@tools.command()
def off(
    name: ToolName,
    reason: Annotated[str, typer.Option(help="A note for other operators. Users never see it.")] = "",
    force: Annotated[bool, typer.Option("--force", help="Do not check that the tool exists.")] = False,
    folders: Folders = None,
    data: Data = _DATA,
) -> None:
    """Refuse every new call to a tool or a toolset, until it is switched on."""
    from sureloop_cli.ops.on_call.tools import switch_off

    with_records(
        data,
        lambda records, settings: switch_off(records, settings, folders or [], name, reason, force=force),
    )


@tools.command()
def on(name: ToolName, data: Data = _DATA) -> None:
    """Undo `off`."""
    from sureloop_cli.ops.on_call.tools import switch_on

    with_records(data, lambda records, _: switch_on(records, name))


def audit(
    last: Annotated[int, typer.Option(min=1, max=10**6, help="How many to show.")] = 50,
    data: Data = _DATA,
    as_json: AsJson = False,
) -> None:
    """List the operators' commands that concerned no one tenant, the newest first."""
    from sureloop_cli.ops.on_call.audit import print_commands

    with_records(data, lambda records, _: print_commands(records, last=last, as_json=as_json))


def accept_tenants(data: Data = _DATA) -> None:
    """Let gateways start with the tenants' settings as they are now. It moves no data."""
    from sureloop_cli.ops.on_call import tenants

    with_records(data, tenants.accept_tenants)


@erasures.command("list")
def list_erasures(data: Data = _DATA, as_json: AsJson = False) -> None:
    """List each one, oldest first, with what it waits for."""
    from sureloop_cli.ops.on_call.erasures import print_erasures

    with_records(data, lambda records, _: print_erasures(records, as_json=as_json))


@erasures.command("retire")
def retire_toolset(toolset: str, data: Data = _DATA) -> None:
    """Stop waiting for the `on_erase` of a toolset that is gone for good."""
    from sureloop_cli.ops.on_call.erasures import retire

    with_records(data, lambda records, _: retire(records, toolset))
