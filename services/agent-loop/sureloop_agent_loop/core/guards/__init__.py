"""The checks on what a model writes: its calls, their addresses, and its text."""
