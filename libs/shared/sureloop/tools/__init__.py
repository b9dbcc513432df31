"""The tool SDK and its runner."""
