"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import asyncio
import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sureloop_cli.commands import DEFAULT_URL
from sureloop_cli.evals.commands import evals
from sureloop_cli.ops.on_call import commands as on_call

if TYPE_CHECKING:
    from sureloop_platform.settings import Settings

app = typer.Typer(
    help="The backend for an assistant that acts.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
dead_letters = typer.Typer(help="Events that could not be read or kept failing.", no_args_is_help=True)
app.add_typer(evals, name="eval")
app.add_typer(dead_letters, name="dead-letters")
app.add_typer(on_call.threads, name="threads")
app.add_typer(on_call.calls, name="calls")
app.add_typer(on_call.tools, name="tools")
app.add_typer(on_call.erasures, name="erasures")
app.command()(on_call.audit)
app.command()(on_call.accept_tenants)

Folders = Annotated[
    list[Path] | None,
    typer.Option(
        "--dir", exists=True, file_okay=False, help="A project folder. Repeat it, one for each team."
    ),
]
Data = Annotated[Path, typer.Option(file_okay=False, help="Where data is kept.")]
DEFAULT_DATA = Path(".sureloop")


class Service(StrEnum):
    GATEWAY = "gateway"
    AGENT_LOOP = "agent-loop"
    TOOL_RUNNER = "tool-runner"
    STORAGE = "storage"
    ASR = "asr"


@app.callback()
def _before_any_command() -> None:
    # Importing makes many objects and no garbage.
    gc.set_threshold(200_000)


@contextmanager
def checked_settings() -> Iterator["Settings"]:
    from sureloop.process import exit_on_mistakes
    from sureloop_platform.settings import load_settings

    with exit_on_mistakes():
        yield load_settings()


@app.command()
def dev(
    folders: Folders = None,
    data: Data = DEFAULT_DATA,
    port: int = 8000,
    reload: Annotated[bool, typer.Option(help="Follow edits to agents, tools, skills and .env.")] = True,
    one_model: Annotated[
        bool, typer.Option("--one-model", help="Use the default model, even where an agent names another.")
    ] = False,
) -> None:
    """Run every service in one process, on loopback."""
    from sureloop_cli.dev.run import run_dev

    run_dev(folders or [], data, port, reload=reload, one_model=one_model)


@app.command()
def chat(
    url: Annotated[str, typer.Option(help="The gateway's address.")] = DEFAULT_URL,
    agent: Annotated[str | None, typer.Option(help="By default `assistant`, or the only agent.")] = None,
    thread: Annotated[str | None, typer.Option(help="The id of a thread to reopen.")] = None,
    token: Annotated[str | None, typer.Option(envvar="SURELOOP_TOKEN", help="A bearer token.")] = None,
) -> None:
    """Talk to an agent in the terminal."""
    from sureloop_cli.chat.session import run_chat

    raise typer.Exit(run_chat(url, agent, thread, token))


@app.command()
def serve(
    service: Service,
    folders: Folders = None,
    host: Annotated[str, typer.Option(help="Use 0.0.0.0 in a container.")] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(help="By default 8000 to 8004, in the order above.")] = None,
) -> None:
    """Run one service of a cluster."""
    from sureloop_cli.serve.services import run_service

    with checked_settings() as settings:
        port = 8000 + list(Service).index(service) if port is None else port
        run_service(service.value, settings, folders or [], host, port)


@app.command()
def migrate(folders: Folders = None, data: Data = DEFAULT_DATA) -> None:
    """Create or upgrade tables, topics and the bucket. Safe to repeat."""
    from sureloop_cli.serve.migrate import run_migrate

    with checked_settings() as settings:
        run_migrate(settings, folders or [], data)


@app.command()
def doctor(
    folders: Folders = None,
    service: Annotated[Service | None, typer.Option(help="Check only what this one uses.")] = None,
    toolset: Annotated[list[str] | None, typer.Option(help="Check a tool team's ACLs for this one.")] = None,
    data: Data = DEFAULT_DATA,
    timeout: Annotated[float, typer.Option(min=0.1, help="Seconds for each check.")] = 8,
    as_json: on_call.AsJson = False,
) -> None:
    """Test each connection that is set, and say how to mend what fails."""
    from sureloop.process import exit_on_mistakes
    from sureloop.settings import from_environment
    from sureloop_cli.ops.doctor.run import run_doctor
    from sureloop_platform.settings import Settings

    with exit_on_mistakes():
        given = from_environment(Settings), folders or [], toolset or [], data
        raise typer.Exit(run_doctor(*given, service=service, seconds=timeout, as_json=as_json))


@app.command()
def try_model(
    model: Annotated[str | None, typer.Argument(help="By default the one that `dev` would use.")] = None,
    agent: Annotated[str | None, typer.Option(help="Use this agent's model and its parameters.")] = None,
    folders: Folders = None,
) -> None:
    """See whether a model really works: it looks up, books and answers. This costs a few thousand tokens."""
    from sureloop_cli.ops.try_model import run_trial

    with checked_settings() as settings:
        raise typer.Exit(run_trial(settings, model, agent, folders or []))


@app.command()
def token(
    user: str,
    scope: Annotated[list[str] | None, typer.Option(help="A permission. Repeat it for more.")] = None,
    hours: Annotated[float, typer.Option(min=0, max=10**6, help="How long it is valid.")] = 24,
    tenant: Annotated[str | None, typer.Option(help="By default SURELOOP_DEFAULT_TENANT.")] = None,
    claim: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Text or JSON. Repeat it for more.")
    ] = None,
) -> None:
    """Print a token for a user, signed with SURELOOP_JWT_SECRET."""
    from sureloop_cli.ops.tokens import mint

    with checked_settings() as settings:
        print(mint(settings, user, scope or [], hours, tenant, claim or []))


@app.command()
def init(folder: Annotated[Path, typer.Argument(file_okay=False)] = Path()) -> None:
    """Write a new project: an agent, tools, a skill, cases, tests and a Dockerfile. It overwrites nothing."""
    from sureloop.process import exit_on_mistakes
    from sureloop_cli.project.init import run_init

    with exit_on_mistakes():
        run_init(folder)


@app.command()
def check(
    folders: Annotated[list[Path] | None, typer.Argument(exists=True, file_okay=False)] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    connect: Annotated[bool, typer.Option(help="Ask MCP servers for their tools.")] = True,
) -> None:
    """Find the mistakes in project folders, with no platform and no model."""
    from sureloop_cli.project.check.run import run_check

    raise typer.Exit(run_check(folders or [Path()], strict=strict, connect=connect))


@app.command()
def schema() -> None:
    """Print the JSON Schema of an agent file."""
    from sureloop_cli.project.agent_schema import agent_schema_text

    print(agent_schema_text(), end="")


@app.command()
def asyncapi() -> None:
    """Print the AsyncAPI document of the events on Kafka."""
    from sureloop_cli.ops.asyncapi import asyncapi_document

    with checked_settings() as settings:
        print(json.dumps(asyncapi_document(settings), indent=2))


@dead_letters.command("list")
def list_dead_letters() -> None:
    """Print each one's id, time, topic and reason."""
    from sureloop_cli.ops.dead_letters import print_letters

    with checked_settings() as settings:
        asyncio.run(print_letters(settings))


@dead_letters.command("replay")
def replay_dead_letters(
    ids: Annotated[list[str] | None, typer.Argument(help="Ids from `list`.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Replay every one.")] = False,
    data: on_call.Data = DEFAULT_DATA,
) -> None:
    """Send them to their topics again. Safe to repeat."""
    from sureloop_cli.ops.dead_letters import replay_letters

    if bool(ids) == everything:
        raise typer.BadParameter("give ids from `sureloop dead-letters list`, or --all")
    on_call.with_records(data, lambda records, settings: replay_letters(records, settings, ids))
