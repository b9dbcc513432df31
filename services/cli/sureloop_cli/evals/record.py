"""`sureloop eval record`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import yaml

from sureloop.client.errors import ClientError
from sureloop.client.transport import Transport
from sureloop.runtime.errors import SetupError
from sureloop_platform.cases.files import case_text
from sureloop_platform.cases.masking import without_details

_RETRY_SECONDS = 10


def record_case(
    url: str,
    token: str | None,
    thread: str | None,
    user: str | None,
    output: Path,
    *,
    mask: bool,
    names: Sequence[str],
) -> None:
    """With no `thread`, it takes the one that has the latest thumbs-down."""
    if output.exists():
        raise SetupError(
            f"{output} exists already, and may have been edited. Delete it, or choose another name."
        )
    try:
        text = asyncio.run(_fetch(Transport(url, token, _RETRY_SECONDS, None, None), thread, user))
    except (ClientError, ValueError) as error:
        raise SetupError(str(error)) from None
    case = yaml.safe_load(text)
    if mask or names:
        text = case_text(without_details(case, names, contacts=mask))
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SetupError(f"Cannot write {output} ({error.strerror}). Choose another place.") from None
    print(f"Wrote {output}. It holds a user's words, so read it before you share or commit it.")
    if (mask or names) and any("pictures" in file for file in case.get("files", {}).values()):
        print("Its pictures are not masked.")


async def _fetch(transport: Transport, thread: str | None, user: str | None) -> str:
    if thread is None:
        page = await transport.read(
            "GET", "/v1/admin/feedback", params={"rating": "down", "limit": 200}, repeatable=True
        )
        ratings = [it for it in transport.parsed(page, "feedback")["feedback"] if user in (None, it["user"])]
        if not ratings:
            raise SetupError("No thread has a recent thumbs-down.")
        thread, user = ratings[0]["threadId"], ratings[0]["user"]
        print(f"Recording the thread {thread!r} of {user!r}.")
    whose = "" if user is None else f"/admin/users/{quote(user, safe='')}"
    body = await transport.read("GET", f"/v1{whose}/threads/{quote(thread, safe='')}/case", repeatable=True)
    if not body.startswith(b"# A case"):
        raise SetupError(f"{transport.url} did not answer with a case. Is it Sureloop's gateway?")
    return body.decode()
