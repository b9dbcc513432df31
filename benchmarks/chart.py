"""The medians of the parts `realistic` and `peers`, as bars."""

from collections.abc import Mapping
from html import escape
from statistics import median
from typing import Any

from benchmarks.contestants import LABELS
from benchmarks.figures import number

PANELS = {
    "realistic": {
        "own_cpu": ("CPU per conversation, ms", "lower is better"),
        "first_token_ms": ("First token, ms", "beyond the model's own"),
        "window_cpu": ("CPU for a full window, ms", "one turn with 24,000 tokens"),
    },
    "peers": {
        "own_cpu": ("CPU per run, ms", "lower is better"),
        "runs_per_second": ("Runs per second", "higher is better"),
        "first_token_ms": ("First token alone, ms", "lower is better"),
    },
}
LEFT, PANEL, BAR, TOP, ROW = 230, 190, 135, 56, 26
# It has a background of its own, because a page's theme need not be the system's.
STYLE = """
svg{font:13px system-ui,sans-serif}.page{fill:#fff}text{fill:#1f2328}.note{fill:#59636e;font-size:11px}
.ours{fill:#0969da}.peer{fill:#8c959f}
@media(prefers-color-scheme:dark){.page{fill:#0d1117}text{fill:#e6edf3}.note{fill:#9198a1}.ours{fill:#4493f8}}
"""


def draw(part: str, contestants: Mapping[str, Mapping[str, Any]]) -> str:
    panels = PANELS[part]
    width, height = LEFT + PANEL * len(panels), TOP + ROW * len(contestants) + 8
    shapes = [
        f'<text x="12" y="{TOP + ROW * row + 13}">{escape(LABELS[name])}</text>'
        for row, name in enumerate(contestants)
    ]
    for column, (measure, (title, note)) in enumerate(panels.items()):
        x = LEFT + PANEL * column
        shapes.append(f'<text x="{x}" y="24" font-weight="600">{title}</text>')
        shapes.append(f'<text x="{x}" y="41" class="note">{note}</text>')
        medians = {name: median(rounds[measure]) for name, rounds in contestants.items()}
        for row, (name, value) in enumerate(medians.items()):
            y, length = TOP + ROW * row, BAR * value / max(medians.values())
            kind = "ours" if name in ("embedded", "cluster") else "peer"
            shapes.append(f'<rect x="{x}" y="{y}" width="{length:.1f}" height="17" class="{kind}"/>')
            shapes.append(f'<text x="{x + length + 5:.1f}" y="{y + 13}">{number(value)}</text>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"',
            f' width="{width}" height="{height}">',
            f"<title>{'; '.join(title for title, _ in panels.values())}</title>",
            f'<style>{STYLE}</style><rect width="100%" height="100%" rx="6" class="page"/>',
            *shapes,
            "</svg>\n",
        ]
    )
