"""Which models can see images, by litellm's table. It is read as a file, which takes no import."""

import json
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path


def known_vision(model_names: Iterable[str]) -> dict[str, bool]:
    """A model that the table lacks is left out."""
    package = find_spec("litellm")
    try:
        folder = Path(package.origin or "").parent if package else Path()
        table = json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())
    except (OSError, ValueError):
        table = {}
    rows = {name: table.get(name) or table.get(name.partition("/")[2]) for name in model_names}
    known = {name: bool(row.get("supports_vision")) for name, row in rows.items() if row}
    return known | {name: False for name in rows if name.startswith("local/")}
