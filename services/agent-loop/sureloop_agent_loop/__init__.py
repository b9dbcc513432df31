"""The agent loop: `core` decides what a thread does next, and `worker` does it."""
