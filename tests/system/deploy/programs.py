"""Compose and Kustomize from conda-forge, and Prometheus from the machine or its apt sources."""

import os
import shutil
import subprocess
from functools import cache

from sureloop_cli.servers._programs import ServerUnavailable, cache_directory, conda_prefix, install_once
from tests.harness.needs import unobtainable


@cache
def program(name):
    try:
        if name in ("docker-compose", "kustomize"):
            return conda_prefix("docker-compose 5.*", "kustomize 5.*") / "bin" / name
        # conda-forge's Prometheus has no promtool.
        return (
            shutil.which(name) or install_once(cache_directory() / "prometheus", _unpack) / "usr/bin" / name
        )
    except ServerUnavailable as error:
        unobtainable(name, error)


def attempt(name, *arguments, **options):
    """With none of this process's environment, which Compose would prefer to its `.env`."""
    command = [program(name), *map(str, arguments)]
    bare = {"PATH": os.environ["PATH"]}
    return subprocess.run(command, env=bare, capture_output=True, text=True, timeout=120, **options)


def output_of(name, *arguments, **options):
    done = attempt(name, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _unpack(folder, scratch):
    """With package lists of its own, so that it needs no root and changes nothing on the machine."""
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-q", "-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}"]

    def run(*command):
        subprocess.run(command, cwd=scratch, check=True, capture_output=True, text=True)

    try:
        run(*apt, "update")
        # Newer releases have a package for each.
        for name in ("prometheus", "promtool"):
            if not (folder / "usr/bin" / name).exists():
                run(*apt, "download", name)
                run("dpkg-deb", "--extract", *scratch.glob(f"{name}_*.deb"), folder)
    except (OSError, subprocess.CalledProcessError) as error:
        why = getattr(error, "stderr", error)
        raise ServerUnavailable(f"apt failed ({why}). Put prometheus and promtool on the PATH.") from error
