"""Builds the console into the gateway's package, unless that build is up to date. Needs only Python and npm.

python services/console/build.py               # the console; without Node.js, a note and no failure
python services/console/build.py --workspace   # install the linters and the example too, or fail
"""

import hashlib
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUNDLE = ROOT / "services/gateway/sureloop_gateway/console"
_PACKAGES = ("libs/client", "services/console")
_ONLY_THEM = [f"--workspace={package}" for package in _PACKAGES]
# Otherwise npm would install the kit's optional peers, since the lock file has them for an example.
_WITHOUT_EXAMPLES = [*_ONLY_THEM, "--legacy-peer-deps"]
_SOURCES = ("*.*", "src/**/*.*")


class NotBuilt(Exception):
    pass


def build() -> None:
    sources = [path for name in _PACKAGES for glob in _SOURCES for path in (ROOT / name).glob(glob)]
    wanted = _digest([ROOT / "package-lock.json", ROOT / "tsconfig.base.json", *sources])
    stamp = BUNDLE / ".built-from"
    if _read(stamp) != wanted:
        print("Building the web console", file=sys.stderr, flush=True)
        install(workspace=False)
        _npm("run", "build", *_ONLY_THEM)
        stamp.write_text(wanted)


def install(*, workspace: bool) -> None:
    lock, stamp = _digest([ROOT / "package-lock.json"]), ROOT / "node_modules/.installed-from"
    wanted, everything = f"{lock} {'all' if workspace else 'console'}", f"{lock} all"
    if _read(stamp) not in (wanted, everything):
        _npm("ci", "--include=dev", "--fetch-retries=1", *([] if workspace else _WITHOUT_EXAMPLES))
        stamp.write_text(wanted)


def _npm(*arguments: str) -> None:
    if (npm := shutil.which("npm")) is None:
        raise NotBuilt("`npm` is not on the PATH. Install Node.js 20.19 or newer.")
    done = subprocess.run([npm, *arguments], cwd=ROOT, capture_output=True, text=True, errors="replace")
    if done.returncode:
        output = (done.stdout + done.stderr)[-2000:]
        raise NotBuilt(f"`npm {arguments[0]}` failed. It needs Node.js 20.19 or newer.\n{output}")


def _digest(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(path.relative_to(ROOT).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def _read(stamp: Path) -> str | None:
    return stamp.read_text() if stamp.exists() else None


if __name__ == "__main__":
    strict = "--workspace" in sys.argv
    try:
        if strict:
            install(workspace=True)
        build()
    except NotBuilt as reason:
        print(f"The web console was not built: {reason}", file=sys.stderr)
        sys.exit(strict)
