"""What a test does when something it needs cannot be had on this machine."""

import os
import re
from typing import NoReturn

import pytest

MARK = "Cannot obtain "


def unobtainable(what: str, why: object) -> NoReturn:
    """Skip the test and say so in a banner. In CI, where green must mean that everything ran, fail it."""
    message = f"{MARK}{what}: {why}"
    if os.environ.get("CI", "").lower() in ("true", "1"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)


def set_aside() -> dict[str, str]:
    """The keys and settings that conftest.py took out of the environment, for live tests."""
    found = {name: re.fullmatch(r"LIVE_(\w+)_ASIDE", name) for name in os.environ}
    return {match[1]: os.environ[name] for name, match in found.items() if match}


def print_banner(terminal: pytest.TerminalReporter) -> None:
    reasons = [report.longrepr[2].removeprefix("Skipped: ") for report in terminal.stats.get("skipped", [])]
    missing = [reason for reason in reasons if reason.startswith(MARK)]
    if missing:
        terminal.section(f"INCOMPLETE RUN: {len(missing)} skipped for want of a program", "!", red=True)
        for reason in sorted(set(missing)):
            terminal.line(reason, red=True)
        terminal.line("With CI=true these tests fail instead.")
