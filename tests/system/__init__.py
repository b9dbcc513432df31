"""Suites that run the whole system. The folders beside this one mirror the source."""
