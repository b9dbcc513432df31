"""What litellm's table says of models. It is read as a file, which takes no import."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sureloop_platform.thread.values import Usage

logger = logging.getLogger(__name__)

Row = dict[str, Any]

# The whole table takes 30 MB of memory, so only the rows that were asked for are kept.
_rows: dict[str, Row] = {}


def load_rows(model_names: Iterable[str]) -> None:
    """Read the file once for all these models, so that no run waits for it."""
    if missing := set(model_names) - _rows.keys():
        table = _read_table()
        for name in missing:
            _rows[name] = next((table[key] for key in _keys(name) if key in table), {})


def row_of(model_name: str) -> Row:
    """Empty for a model that the table lacks."""
    if model_name not in _rows:
        load_rows([model_name])
    return _rows[model_name]


def dollars(usage: Usage) -> float | None:
    row, read = row_of(usage.model), usage.input_tokens or 0
    tiers = [tier for tier in row.get("tiered_pricing", ()) if tier.get("range", [0])[0] <= read]
    prices = tiers[-1] if tiers else row | _long_prompt_prices(row, read)
    if (input_price := prices.get("input_cost_per_token")) is None:
        return None
    cached = min(usage.cached_input_tokens or 0, read)
    written = min(usage.cache_write_input_tokens or 0, read - cached)
    return float(
        (read - cached - written) * input_price
        + cached * (prices.get("cache_read_input_token_cost") or input_price)
        + written * (prices.get("cache_creation_input_token_cost") or input_price)
        + (usage.output_tokens or 0) * (prices.get("output_cost_per_token") or 0)
    )


def _long_prompt_prices(row: Row, read: int) -> Row:
    """Beyond a size, many models charge more for the whole call."""
    found = filter(None, (re.fullmatch(r"(.+)_above_(\d+)k_tokens", key) for key in row if "_above_" in key))
    return {it[1]: row[it[0]] for it in sorted(found, key=lambda it: int(it[2])) if read > 1000 * int(it[2])}


def _read_table() -> dict[str, Row]:
    package = find_spec("litellm")
    folder = Path(package.origin or "").parent if package else Path()
    try:
        table: dict[str, Row] = json.loads(
            (folder / "model_prices_and_context_window_backup.json").read_bytes()
        )
    except (OSError, ValueError) as error:
        logger.warning(
            "litellm's table of models cannot be read, so limits and prices are unknown: %s", error
        )
        return {}
    return table


def _keys(name: str) -> Iterator[str]:
    """From the whole name to the bare one, since the table lists few models under resellers."""
    parts = [part for part in name.split("/") if part != "responses"]
    yield from ("/".join(parts[start:]) for start in range(len(parts)))
    # OpenRouter spells claude-sonnet-4-5 with a dot.
    yield re.sub(r"(?<=\d)\.(?=\d)", "-", parts[-1])
