"""Token counts, wherever in its chunks a provider puts them."""

from typing import Any

from sureloop_agent_loop.models.port import Json

# Each count, and the places where it may be.
_PLACES = {
    "input_tokens": ("prompt_tokens",),
    "output_tokens": ("completion_tokens",),
    "reasoning_tokens": ("completion_tokens_details.reasoning_tokens",),
    "cached_input_tokens": (
        "prompt_tokens_details.cached_tokens",
        "prompt_cache_hit_tokens",
        "cached_tokens",
    ),
    "cache_write_input_tokens": ("prompt_tokens_details.cache_write_tokens", "cache_creation_input_tokens"),
}


class Counts:
    def __init__(self) -> None:
        self._usage: Json = {}

    def add(self, chunk: Json) -> None:
        if usage := chunk.get("usage") or ("x_groq" in chunk and chunk["x_groq"].get("usage")):
            # Anthropic counts input at the start and output at the end, and litellm fills the gaps with 0.
            self._usage = _merged(self._usage, usage)

    def found(self) -> dict[str, int]:
        counts = {}
        for name, places in _PLACES.items():
            if values := [value for place in places if (value := self._at(place)) is not None]:
                counts[name] = max(values)
        # xAI and Gemini leave reasoning out of the output, but not out of the total or the bill.
        if (total := self._at("total_tokens")) and counts.get("input_tokens") and "output_tokens" in counts:
            counts["output_tokens"] = max(counts["output_tokens"], total - counts["input_tokens"])
        return counts

    def _at(self, place: str) -> int | None:
        value: Any = self._usage
        for key in place.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int) and value >= 0 else None


def _merged(old: Json, new: Json) -> Json:
    """Later counts replace earlier ones, unless they are blank."""
    merged = dict(old)
    for key, value in new.items():
        if isinstance(value, dict):
            merged[key] = _merged(old.get(key) or {}, value)
        elif value or old.get(key) is None:
            merged[key] = value
    return merged
