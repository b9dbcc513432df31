"""Downloads a model from Hugging Face.

`hf_hub_download` starts again from zero in each new process, which a 3.4 GB file cannot afford,
so the bytes are fetched here with the library's session, proxies and token.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_hf_file_metadata, get_session, hf_hub_url
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from sureloop_platform.model_cache import ModelUnavailable, Step, Tell

FILES = ("config.json", "tokenizer.json", "model.safetensors")
# The converted model sits beside the download until it is whole, and is about this fraction of it.
CONVERTED_FRACTION = 0.35
FRUITLESS_ATTEMPTS = 3
REPORT_EVERY_PERCENT = 5
REPORT_EVERY_SECONDS = 30


@dataclass(frozen=True, slots=True)
class _File:
    url: str
    path: Path
    size: int
    etag: str

    def held(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0


def download(name: str, repository: str, work: Path, tell: Tell) -> dict[str, Path]:
    """Fetch what `work` still lacks of the model. Return where each file is, by name."""
    try:
        files = {key: _look_up(repository, key, work) for key in FILES}
        progress = _Progress(name, list(files.values()), tell)
        _check_disk(name, work, int(progress.total * (1 + CONVERTED_FRACTION)) - progress.held())
        progress.announce(repository, work.parent)
        for file in files.values():
            _fetch(file, progress.update)
            _verify(file)
    except (httpx2.HTTPError, ValueError) as error:
        reason = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise ModelUnavailable(
            f"The {name}, {repository}, could not be downloaded from {constants.ENDPOINT}: {reason}. "
            "Restart Sureloop to resume, or set HF_ENDPOINT to a mirror."
        ) from error
    return {key: file.path for key, file in files.items()}


def _look_up(repository: str, name: str, work: Path) -> _File:
    url = hf_hub_url(repository, name)
    found = get_hf_file_metadata(url)
    if found.size is None or not found.etag or not found.etag.isalnum():
        raise ValueError(f"the server gave no size or checksum for {name}")
    # Named for its contents, so that bytes of a newer revision are never added to an older one.
    return _File(url, work / f"{found.etag}.{name}", found.size, found.etag)


def _check_disk(name: str, work: Path, needed: int) -> None:
    free = shutil.disk_usage(work).free
    if free < needed:
        raise ModelUnavailable(
            f"The {name} needs {_size(needed)} of free disk in {work.parent}, which has {_size(free)}. "
            "Make room there or set XDG_CACHE_HOME, then restart Sureloop."
        )


def _fetch(file: _File, on_bytes: Callable[[], None]) -> None:
    fruitless = 0
    while (held := file.held()) < file.size:
        try:
            _append(file, on_bytes)
            if file.held() < file.size:
                raise httpx2.ReadError(f"the reply for {file.url} ended early")
        except httpx2.TransportError:
            fruitless = 0 if file.held() > held else fruitless + 1
            if fruitless == FRUITLESS_ATTEMPTS:
                raise
            time.sleep(fruitless)


def _append(file: _File, on_bytes: Callable[[], None]) -> None:
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if held := file.held():
        headers["Range"] = f"bytes={held}-"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", file.url, headers=headers, timeout=timeout) as response:
        response.raise_for_status()
        # Some mirrors ignore the range and send everything.
        with file.path.open("ab" if response.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as out:
            for chunk in response.iter_bytes():
                out.write(chunk)
                on_bytes()
            out.flush()
            os.fsync(out.fileno())


def _verify(file: _File) -> None:
    """The Hub's ETag is the SHA-256 of a large file, and git's object id for a small one."""
    large = len(file.etag) == 64
    digest = hashlib.sha256() if large else hashlib.sha1(b"blob %d\0" % file.size, usedforsecurity=False)
    with file.path.open("rb") as source:
        hashlib.file_digest(source, lambda: digest)
    if digest.hexdigest() != file.etag:
        file.path.unlink()
        raise ValueError(f"{file.url} did not match its checksum")


class _Progress:
    """Tells of every percent, but has words for the user only now and then."""

    def __init__(self, name: str, files: list[_File], tell: Tell) -> None:
        self._name = name
        self._files = files
        self._tell = tell
        self.total = sum(file.size for file in files)
        self._percent = self._reported_percent = 100 * self.held() // self.total
        self._reported_at = time.monotonic()

    def held(self) -> int:
        return sum(file.held() for file in self._files)

    def announce(self, repository: str, folder: Path) -> None:
        resumed = f" Resuming from {self._percent}%." if self.held() else ""
        message = f"Downloading the {self._name}, {repository} ({_size(self.total)}, once), to {folder}."
        self._tell(Step("downloading", message + resumed, self._percent))

    def update(self) -> None:
        held, now = self.held(), time.monotonic()
        percent = 100 * held // self.total
        if (
            percent // REPORT_EVERY_PERCENT != self._reported_percent // REPORT_EVERY_PERCENT
            or now - self._reported_at >= REPORT_EVERY_SECONDS
        ):
            message = f"Downloading the {self._name}: {percent}% ({_size(held)} of {_size(self.total)})"
            self._tell(Step("downloading", message, percent))
            self._reported_percent, self._reported_at = percent, now
        elif percent != self._percent:
            self._tell(Step("downloading", percent=percent))
        self._percent = percent


def _size(count: int) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
