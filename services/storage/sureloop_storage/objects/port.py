"""What storage needs of an object store."""

from typing import Protocol

from sureloop.runtime.errors import Outage


class Objects(Protocol):
    """Each method is safe to repeat, and raises `Outage` if the store fails."""

    bucket: str
    signs_links: bool

    async def prepare(self) -> None:
        """Create the bucket or folder, unless it is there."""

    async def check(self) -> None: ...

    async def write(self, path: str, data: bytes) -> None:
        """A reader sees all of it or none."""

    async def read(self, path: str) -> bytes | None: ...

    async def delete(self, path: str) -> None:
        """Also removes what a write that was cut short has left."""

    def link(self, path: str, content_type: str, disposition: str) -> str:
        """A signed URL whose answer has these headers. Only if `signs_links`."""


def outage(cause: object) -> Outage:
    return Outage("The object store", cause)
