"""Real Sureloop processes, and a strict AG-UI client to drive them."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
