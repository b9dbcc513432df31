"""Java and Maven. The machine's own come first, because they know its mirrors and certificates."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sureloop_cli.servers._programs import ServerUnavailable, cache_directory, conda_prefix, install_once

OLDEST_JAVA = 17
COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
DOWNLOAD_SECONDS = 900


def java_home() -> Path:
    chosen = os.environ.get("JAVA_HOME")
    for java in (chosen and f"{chosen}/bin/java", shutil.which("java")):
        if java and (home := _home_if_recent(java)):
            return home
    return _conda_tools() / "lib/jvm"


def _conda_tools() -> Path:
    return conda_prefix("openjdk 21.*", "maven 3.*")


def _home_if_recent(java: str) -> Path | None:
    # Ask it, since what is on PATH may be a version manager's shim or macOS's placeholder.
    try:
        report = subprocess.run(
            [java, "-XshowSettings:properties", "-version"], capture_output=True, text=True, timeout=60
        ).stderr
    except (OSError, subprocess.TimeoutExpired):
        return None
    version = re.search(r"java\.specification\.version = (\d+)", report)
    home = re.search(r"java\.home = (.+)", report)
    return Path(home[1]) if version and home and int(version[1]) >= OLDEST_JAVA else None


def maven_jars(name: str, artifacts: Sequence[str], java: Path) -> Path:
    """A folder with the jars of these `group:artifact:version` names and of all that they need."""

    def build(folder: Path, scratch: Path) -> None:
        maven = shutil.which("mvn") or _conda_tools() / "bin/mvn"
        (scratch / "pom.xml").write_text(_pom(artifacts))
        try:
            result = subprocess.run(
                [maven, "-B", "-q", COPY_JARS, "-DincludeScope=runtime", f"-DoutputDirectory={folder}"],
                cwd=scratch,
                env=os.environ | {"JAVA_HOME": str(java)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=DOWNLOAD_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise ServerUnavailable(f"Maven took too long to download {name}. Check the network.") from error
        if result.returncode:
            raise ServerUnavailable(
                f"Maven could not download {name}. Check the network and ~/.m2/settings.xml.\n"
                + result.stdout[:2000]
            )

    return install_once(cache_directory() / name, build)


def _pom(artifacts: Sequence[str]) -> str:
    def coordinates(artifact: str) -> str:
        group, name, version = artifact.split(":")
        return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"

    dependencies = "".join(f"<dependency>{coordinates(artifact)}</dependency>" for artifact in artifacts)
    return (
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('sureloop:jars:1')}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
