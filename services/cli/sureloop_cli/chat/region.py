"""This machine's time zone and language. One that the gateway would refuse is left out."""

import os
import re
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sureloop_platform.locales import Locale, Timezone


def machine_region() -> dict[str, str]:
    region = {}
    for name, kind, value in (("timezone", Timezone, _timezone()), ("locale", Locale, _locale())):
        with suppress(ValidationError):
            region[name] = TypeAdapter[str](kind).validate_python(value)
    return region


def _timezone() -> str:
    name = os.environ.get("TZ", "").removeprefix(":") or "/etc/localtime"
    if not name.startswith("/"):
        return name
    if linked := re.search(r"/zoneinfo[^/]*/(?:posix/|right/)?(.+)", os.path.realpath(name)):
        return linked[1]
    # Containers copy the zone's file instead of linking to it.
    with suppress(OSError, UnicodeError):
        return Path("/etc/timezone").read_text().strip()
    return ""


def _locale() -> str:
    name = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    return re.split("[.@]", name)[0]
