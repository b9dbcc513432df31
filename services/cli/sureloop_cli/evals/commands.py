"""The commands' options. Each imports what it needs when it runs, so that `--help` is quick."""

from pathlib import Path
from typing import Annotated

import typer

from sureloop_cli.commands import DEFAULT_URL

evals = typer.Typer(help="Turn threads into test cases, and play them.", no_args_is_help=True)


@evals.command()
def record(
    output: Annotated[Path, typer.Option("--output", "-o", dir_okay=False, help="As evals/NAME.yaml.")],
    thread: Annotated[str | None, typer.Argument(help="A thread's id.")] = None,
    url: Annotated[str, typer.Option(help="The gateway's address.")] = DEFAULT_URL,
    token: Annotated[
        str | None, typer.Option(envvar="SURELOOP_TOKEN", help="With the scope sureloop:eval.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="For an administrator: whose thread it is.")] = None,
    thumbs_down: Annotated[
        bool, typer.Option("--thumbs-down", help="Take the latest thread that got one.")
    ] = False,
    mask: Annotated[bool, typer.Option("--mask", help="Replace e-mail addresses and phone numbers.")] = False,
    name: Annotated[
        list[str] | None, typer.Option("--mask-name", help="Replace this name. Repeat it for more.")
    ] = None,
) -> None:
    """Write a thread as a case that a person can read and edit."""
    from sureloop.process import exit_on_mistakes
    from sureloop_cli.evals.record import record_case

    if bool(thread) == thumbs_down:
        raise typer.BadParameter("give a thread's id, or --thumbs-down")
    with exit_on_mistakes():
        record_case(url, token, thread or None, user, output, mask=mask, names=name or [])


@evals.command()
def run(
    paths: Annotated[list[Path] | None, typer.Argument(help="Cases, or folders. By default evals/.")] = None,
    folders: Annotated[
        list[Path] | None, typer.Option("--dir", exists=True, file_okay=False, help="A project folder.")
    ] = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Take the model's replies from the case.")
    ] = False,
    model: Annotated[
        list[str] | None, typer.Option(help="In place of the agents' own. Repeat it to compare.")
    ] = None,
    judge: Annotated[str | None, typer.Option(help="The model that judges rubrics.")] = None,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="How often to play each case.")] = 1,
    jobs: Annotated[int, typer.Option(min=1, max=100, help="How many to play at once.")] = 4,
    junit: Annotated[Path | None, typer.Option(dir_okay=False, help="Write JUnit XML here.")] = None,
) -> None:
    """Play cases against the project's agents. Tools answer from the case, and none is run."""
    from sureloop.process import exit_on_mistakes
    from sureloop_cli.evals.run import Options, run_cases
    from sureloop_platform.settings import load_settings

    if recorded and (model or judge):
        raise typer.BadParameter("--recorded asks no model, so leave out --model and --judge")
    with exit_on_mistakes():
        options = Options(recorded, model or [], judge, repeat, jobs, junit)
        raise typer.Exit(run_cases(paths or [], folders or [], load_settings(), options))
