"""Decoders are large libraries reading a stranger's bytes, so they run only in worker processes."""
