"""The command line: which parts to run, and how large."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from benchmarks.contestants import FORMATS, LABELS, SERVERS, chosen

DEFAULT = ["realistic", "peers"]
ENTRANTS = {"realistic": SERVERS, "peers": SERVERS, "capacity": SERVERS, "formats": tuple(FORMATS)}
# Each size's name, default, least value and meaning.
SIZES: dict[str, list[tuple[str, float, float, str]]] = {
    "several parts": [
        ("rounds", 3, 1, "rounds"),
        ("concurrency", 50, 1, "runs at once"),
        ("warm-up", 2.0, 0, "seconds of load before measuring; four times this for Kafka"),
        # PostgreSQL vacuums new rows within a minute. That is the cost of storing them, not of waiting.
        ("settle", 70.0, 0, "seconds of rest before idle CPU is measured"),
        ("idle", 30.0, 1, "seconds over which idle CPU is measured"),
    ],
    "realistic": [("live", 6, 1, "conversations at once")],
    "capacity": [
        ("tries", 4, 1, "sizes to try for each contestant"),
        ("hold-seconds", 8.0, 0, "seconds for which a size is held once every user has begun"),
    ],
    "peers and formats": [
        ("seconds", 3.0, 0.1, "seconds of load on each contestant in a round"),
        ("alone", 20, 1, "single runs in a round, for the first token"),
        ("starts", 1, 0, "timed starts"),
    ],
    "costs": [
        ("words", 200, 10, "words by which the long answer exceeds the short one"),
        ("turns", 5, 1, "turns of 45 steps in a round"),
    ],
    "long and summaries": [
        ("early", 100, 1, "the early turn"),
        ("late", 1000, 1, "the late turn"),
        ("cycles", 3, 1, "cycles of the context window to average over"),
        ("padding", 90, 0, "extra words in a message, so that the window is full by the early turn"),
    ],
    "documents": [("pdf-pages", 300, 10, "pages of the PDF; another has ten times as many")],
    "search": [("searched", 5000, 200, "threads of the user who has many")],
    "pages": [("rows", 100_000, 3000, "rows in the inbox and in the audit")],
    "streams": [("streams", 1000, 1, "streams at once"), ("waves", 2, 1, "runs for each stream")],
    "waiting": [("threads", 10_000, 1, "threads left awaiting approval")],
    "schedules": [("schedules", 100_000, 1, "idle schedules"), ("due", 1000, 1, "due in the same second")],
    "soak": [("minutes", 10.0, 0.1, "minutes of load")],
    "scale": [
        ("cap", 4, 1, "model calls or tool calls at once in one replica"),
        ("scale-seconds", 30.0, 1, "seconds for each of the four measurements"),
    ],
}


def read_options(parts: list[str], arguments: list[str] | None = None) -> Namespace:
    parser = ArgumentParser(prog="python -m benchmarks", description="See docs/operations/performance.md.")
    parser.add_argument(
        "parts", nargs="*", help=f"any of {', '.join(parts)}, or all (default: {' '.join(DEFAULT)})"
    )
    parser.add_argument("--only", action="append", choices=LABELS, help="a contestant; repeatable")
    parser.add_argument("--out", type=Path, help="the folder for results, logs and the servers' data")
    parser.add_argument(
        "--set", action="append", default=[], type=_variable, metavar="NAME=VALUE", help="for our processes"
    )
    for title, sizes in SIZES.items():
        group = parser.add_argument_group(title)
        for name, default, least, meaning in sizes:
            parse = partial(_size, type(default), least)
            group.add_argument(
                f"--{name}", type=parse, default=default, metavar="N", help=f"{meaning} (default: {default})"
            )
    options = parser.parse_intermixed_args(arguments)
    if unknown := set(options.parts) - {*parts, "all"}:
        parser.error(f"There is no part {min(unknown)!r}. Choose from {', '.join(parts)}, or all.")
    if options.early >= options.late:
        parser.error("--early must be below --late.")
    options.parts = parts if "all" in options.parts else options.parts or DEFAULT
    for part, among in ENTRANTS.items():
        if part in options.parts and not chosen(among, options.only):
            parser.error(f"--only leaves nobody in the part {part}. It has {', '.join(among)}.")
    return options


def _size(kind: type[float], least: float, text: str) -> float:
    try:
        if least <= (value := kind(text)) < math.inf:
            return value
    except ValueError:
        pass
    raise ArgumentTypeError(f"give a {'whole ' if kind is int else ''}number, {least} or more")


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ArgumentTypeError("write it as NAME=VALUE")
    return name, value
