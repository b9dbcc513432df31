"""Directed faults, one at a time, on one cluster with servers of its own."""
