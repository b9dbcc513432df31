"""The headers that an author gives for a server: the same for all users, or from a function of the call."""

import asyncio
import logging
import re
import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from sureloop.tools.context import ToolContext
from sureloop.tools.invoke import invoke
from sureloop.tools.values import NotRun, ToolError

logger = logging.getLogger(__name__)

HeaderFunction = Callable[[ToolContext], Mapping[str, str] | Awaitable[Mapping[str, str]]]
Headers = Mapping[str, str] | HeaderFunction

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LISTING_SECONDS = 5


def checked(headers: object) -> dict[str, str]:
    """No message here quotes a value."""
    if not isinstance(headers, Mapping):
        raise ValueError(f"headers are a dict of names and values, not {type(headers).__name__}")
    for name, value in headers.items():
        if not isinstance(value, str):
            raise ValueError(f"the value of {name} is {type(value).__name__}, and must be a string")
        if not (HEADER_NAME.fullmatch(str(name)) and re.fullmatch(r"[\t -~]*", value.strip())):
            raise ValueError(f"the header {name!r} has a character that HTTP does not allow")
    return {str(name): value.strip() for name, value in headers.items()}


async def for_call(
    toolset: str, function: HeaderFunction, ctx: ToolContext, seconds: float
) -> dict[str, str]:
    """Raises `NotRun`, or the function's own `ToolError`. Any other error would make a write unknown."""
    try:
        returned = await _within(seconds, function, ctx)
    except ToolError:
        raise
    except Exception as error:
        # Its message may quote a credential.
        place = traceback.extract_tb(error.__traceback__)[-1]
        why = f"{type(error).__name__} at {place.filename}, line {place.lineno}"
    else:
        try:
            return checked(returned)
        except ValueError as error:
            why = str(error)
    logger.error("The `headers` function of toolset %s failed: %s", toolset, why)
    raise NotRun


async def for_listing(function: HeaderFunction, state: Any) -> dict[str, str]:
    """Tools are listed for no user, and a function need not be ready for that."""
    try:
        return checked(await _within(_LISTING_SECONDS, function, ToolContext(user_id="", state=state)))
    except Exception:
        return {}


async def _within(seconds: float, function: HeaderFunction, ctx: ToolContext) -> object:
    """In a task of its own: a plain function outlasts a cancel, and the request must not go after one."""
    task = asyncio.create_task(invoke(function, ctx))
    # If nobody reads its error, asyncio logs the message.
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    try:
        return await asyncio.wait_for(asyncio.shield(task), seconds)
    finally:
        task.cancel()
