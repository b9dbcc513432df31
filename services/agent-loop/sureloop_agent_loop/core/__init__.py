"""The loop's rules, with no clock, randomness or I/O. Start reading at `decide.py`."""
