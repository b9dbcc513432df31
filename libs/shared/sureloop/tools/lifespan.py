"""A toolset's start-up and shutdown hook."""

import inspect
import logging
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

logger = logging.getLogger(__name__)

Lifespan = Callable[[], AsyncIterator[Any] | AbstractAsyncContextManager[Any]]

_SHAPE = (
    "an `async def` without arguments that yields once, or a function that returns an async context manager"
)


def check_lifespan(toolset: str, lifespan: Any) -> None:
    try:
        fits = not (inspect.iscoroutinefunction(lifespan) or inspect.isgeneratorfunction(lifespan))
        inspect.signature(lifespan).bind()
    except TypeError:
        fits = False
    except ValueError:
        pass  # A class written in C has no signature to read.
    if not fits:
        raise TypeError(f"Toolset {toolset}: a lifespan is {_SHAPE}.")


@asynccontextmanager
async def run_lifespan(toolset: str, lifespan: Lifespan) -> AsyncIterator[Any]:
    # Settings are slow to import, and `import sureloop` should not be.
    from sureloop.runtime.errors import SetupError

    try:
        made = lifespan()
        manager: Any = asynccontextmanager(lambda: made)() if inspect.isasyncgen(made) else made
        if not isinstance(manager, AbstractAsyncContextManager):
            raise TypeError(f"a lifespan is {_SHAPE}")
        state = await manager.__aenter__()
    except Exception as error:
        what = f"{type(error).__name__}: {error}{_place(error, lifespan)}"
        raise SetupError(f"Toolset {toolset} cannot start, because its lifespan failed: {what}") from error
    try:
        yield state
    finally:
        # Our own errors are kept from the hook, so the lines after its `yield` run without a `finally`.
        try:
            await manager.__aexit__(None, None, None)
        except Exception:
            logger.exception("The lifespan of toolset %s failed at shutdown", toolset)


def _place(error: Exception, lifespan: Lifespan) -> str:
    """The last line that ran in the hook's own file."""
    file = getattr(getattr(inspect.unwrap(lifespan), "__code__", None), "co_filename", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f" ({file}, line {lines[-1]})" if lines else ""
