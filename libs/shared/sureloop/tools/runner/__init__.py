"""Serving a toolset: taking its calls, running each once, and reporting how it ended."""
