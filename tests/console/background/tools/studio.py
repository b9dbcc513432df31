"""A tool whose result comes by a callback."""

import os
from pathlib import Path

from sureloop import Deferred, ToolContext, Toolset

studio = Toolset("studio", untrusted=False)


@studio.tool
def render(ctx: ToolContext) -> Deferred:
    """Render the video."""
    Path(os.environ["PROBE_FOLDER"], f"{ctx.user_id}.effects").write_text(f"{ctx.callback_url}\n")
    return Deferred("Rendering the trailer", seconds=3600)
