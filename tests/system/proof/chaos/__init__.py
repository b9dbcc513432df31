"""Faults on real servers and real processes, under load. Run it with `python -m tests.system.proof.chaos`."""
