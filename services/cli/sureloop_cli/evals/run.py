"""`sureloop eval run`."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from sureloop.runtime.errors import SetupError
from sureloop.tools.listed import ListedToolset
from sureloop.tools.toolset import Toolset
from sureloop_agent_loop.effects.providers import Providers, require_one_destination
from sureloop_agent_loop.models.litellm_table import load_rows
from sureloop_agent_loop.models.traits import traits_of
from sureloop_agent_loop.service import model_names
from sureloop_cli.evals.expectations import unchecked, unmet
from sureloop_cli.evals.judge import judge
from sureloop_cli.evals.live import Live, Unanswered
from sureloop_cli.evals.replay import Replay
from sureloop_cli.evals.report import Play, print_report, write_junit
from sureloop_cli.evals.threads import Differs, Played, Project
from sureloop_cli.project.folders import project_agents, project_folders, project_toolsets, toolsets_for
from sureloop_cli.serve.models import LOCAL, open_model, with_a_model, with_default_model
from sureloop_platform.agents.spec import Agent
from sureloop_platform.cases.files import Case, read_case
from sureloop_platform.settings import Settings
from sureloop_platform.thread import entries as e

RECORDED = "recorded"


@dataclass(frozen=True)
class Options:
    recorded: bool = False
    models: Sequence[str] = ()
    judge: str | None = None
    repeat: int = 1
    jobs: int = 4
    junit: Path | None = None


def run_cases(paths: Sequence[Path], given: Sequence[Path], settings: Settings, options: Options) -> int:
    folders = project_folders(given)
    cases = _read_cases(
        paths or [it / "evals" for it in folders if (it / "evals").is_dir()] or [Path("evals")]
    )
    agents = project_agents(folders)
    toolsets = toolsets_for(agents, project_toolsets(folders))
    listed = {it.name: it for it in toolsets if isinstance(it, ListedToolset) and not it.tools}
    project = Project(agents, {it.name: it.specs for it in toolsets if it.name not in listed}, listed=listed)
    plays: list[Play] = []
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as progress:
        bar = progress.add_task(
            "Playing", total=len(cases) * options.repeat * max(1, len(set(options.models)))
        )

        def done(play: Play) -> None:
            plays.append(play)
            progress.advance(bar)

        if options.recorded:
            for name, case in [*cases.items()] * options.repeat:
                done(replayed(name, case, project))
        else:
            say = partial(errors.print, markup=False, highlight=False, soft_wrap=True)
            asyncio.run(_play_live(cases, project, toolsets, settings, options, done, say))
    plays.sort(key=lambda play: list(cases).index(play.case))
    print_report(Console(highlight=False), plays, recorded=options.recorded)
    if options.junit:
        try:
            write_junit(options.junit, plays)
        except OSError as error:
            raise SetupError(
                f"Cannot write {options.junit} ({error.strerror}). Choose another place."
            ) from None
    return int(any(play.outcome != "passed" for play in plays))


def replayed(name: str, case: Case, project: Project) -> Play:
    root, began = Played.root(case, project), time.monotonic()
    try:
        Replay(root).play()
        why = next(unmet(root), None)
    except Differs as difference:
        why = str(difference)
    unjudged = ["Its rubric was not judged, since `--recorded` asks no model."] if case.expect.rubric else []
    remark = "\n".join([*unjudged, *unchecked(root, project)])
    return Play(name, RECORDED, "failed" if why else "passed", why or remark, time.monotonic() - began)


async def played_live(
    name: str, case: Case, project: Project, providers: Providers, label: str, judge_: str
) -> Play:
    root, began = Played.root(case, project), time.monotonic()
    play = Play(name, label, "passed", "\n".join(unchecked(root, project)), 0)
    try:
        await Live(root, providers).play()
        if why := next(unmet(root), None):
            raise Differs(why)
        if case.expect.rubric:
            verdict = await judge(providers, judge_, root)
            play = replace(
                play,
                outcome="passed" if verdict.passed else "failed",
                detail=str(verdict),
                judges_usage=[verdict.usage],
            )
    except (Differs, Unanswered) as trouble:
        play = replace(
            play, outcome="failed" if isinstance(trouble, Differs) else "error", detail=str(trouble)
        )
    usage = [
        it.usage for played in root.family for it in played.log if isinstance(it, e.Spending) and it.usage
    ]
    return replace(play, seconds=time.monotonic() - began, usage=usage)


async def _play_live(
    cases: Mapping[str, Case],
    project: Project,
    toolsets: list[Toolset],
    settings: Settings,
    options: Options,
    done: Callable[[Play], None],
    say: Callable[[str], None],
) -> None:
    if not options.models:
        settings = with_a_model(settings, project.agents, say)
    own = sorted(
        {it or settings.model or "" for case in cases.values() for it in model_names(_used(project, case))}
    )
    # The same for every model, or their rates could not be compared.
    judge_ = options.judge or settings.model or next(iter(options.models or own), "")
    names = {
        *(options.models or (it or settings.model or "" for it in model_names(project.agents))),
        judge_,
    } - {""}
    require_one_destination(names, settings)
    load_rows(names)
    vision = {name: sees for name in names if (sees := traits_of(name).vision) is not None}
    async with open_model(project.agents, lambda: toolsets, settings, say, wait=True, names=names) as model:
        providers, slots = (
            Providers(model, settings),
            asyncio.Semaphore(1 if LOCAL in names else options.jobs),
        )

        async def play(name: str, case: Case, against: Project, label: str) -> None:
            async with slots:
                done(await played_live(name, case, against, providers, label, judge_))

        for chosen in dict.fromkeys(options.models) or [None]:
            agents = {name: with_default_model(it) if chosen else it for name, it in project.agents.items()}
            against = replace(
                project, agents=agents, default_model=chosen or settings.model or "", vision=vision
            )
            label = chosen or ", ".join(own)
            await asyncio.gather(
                *(play(name, case, against, label) for name, case in [*cases.items()] * options.repeat)
            )


def _used(project: Project, case: Case) -> dict[str, Agent]:
    return {name: agent for name, agent in project.agents.items() if name == case.agent}


def _read_cases(paths: Sequence[Path]) -> dict[str, Case]:
    """Every wrong file is named, and nothing is played."""
    files: list[Path] = []
    for path in paths:
        found = (
            sorted(it for it in path.rglob("[!.~]*") if it.suffix.lower() in (".yaml", ".yml"))
            if path.is_dir()
            else [path]
        )
        if not (found and path.exists()):
            raise SetupError(
                f"{path}: there is no case here. Record one: sureloop eval record THREAD -o evals/NAME.yaml"
            )
        files += found
    cases, faults = {}, []
    for file in files:
        try:
            cases[str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)] = read_case(
                file
            )
        except SetupError as fault:
            faults.append(str(fault))
    if faults:
        raise SetupError("\n".join(faults))
    return cases
