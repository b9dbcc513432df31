"""Erasing users, and deleting threads for their age."""
