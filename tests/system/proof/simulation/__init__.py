"""The real loop, runner, log and ledger under a virtual clock, with faults at every commit and publish.

One seed decides everything, so `python -m tests.system.proof.simulation --seed N` repeats a failure exactly.
"""
